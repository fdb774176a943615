-- Builds and walks binary trees beside one that stays.
local function build(depth)
  if depth == 0 then return {} end
  return { build(depth - 1), build(depth - 1) }
end

local function count(tree)
  return tree[1] and 1 + count(tree[1]) + count(tree[2]) or 1
end

local kept, nodes = build(16), 0
for depth = 4, 16, 4 do
  for _ = 1, 1 << (19 - depth) do nodes = nodes + count(build(depth)) end
end
print(nodes + count(kept))
