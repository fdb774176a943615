// Instantiates containers and algorithms for several types.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

template <int N> struct Key {
    std::string name;
    bool operator<(const Key &other) const
    {
        return name < other.name;
    }
};

template <int N> size_t distinct(const std::vector<std::string> &names)
{
    std::vector<Key<N>> keys;
    for (const auto &name : names)
        keys.push_back({ name });
    std::sort(keys.begin(), keys.end());
    std::map<Key<N>, int> counts;
    for (const auto &key : keys)
        counts[key]++;
    if constexpr (N > 1)
        return counts.size() + distinct<N - 1>(names);
    return counts.size();
}

template size_t distinct<3>(const std::vector<std::string> &);
