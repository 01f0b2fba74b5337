// allocations ROUNDS DEPTH: builds and frees small indexes of strings, DEPTH calls deep.
#include "../workloads/burn.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

KEPT static size_t build_index(unsigned *seed, long depth)
{
    if (depth)
        return build_index(seed, depth - 1);
    std::map<std::string, std::vector<int>> index;
    for (int i = 0; i < 10000; i++)
        index["a key that is too long to be small " + std::to_string(rand_r(seed) % 5000)]
            .push_back(i);
    return index.size();
}

int main(int argc, char **argv)
{
    size_t sum = 0;
    unsigned seed = 1;
    for (long round = argc > 2 ? strtol(argv[1], nullptr, 10) : 0; round > 0; round--)
        sum += build_index(&seed, strtol(argv[2], nullptr, 10));
    printf("%zu\n", sum);
    return 0;
}
