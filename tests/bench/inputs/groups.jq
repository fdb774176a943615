group_by(.group)
| map({
    group: .[0].group,
    tags: (map(.tags[]) | unique | length),
    longest: (map(.text | split(" ") | map(length) | max) | max),
    bytes: (map(tojson | length) | add)
  })
| sort_by(.tags)[-3:]
