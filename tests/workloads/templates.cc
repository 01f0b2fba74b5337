// Template-heavy C++ with a known split: work<1> has twice the time of work<2>.
#include "burn.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

template <int N> KEPT void work(double seconds)
{
    BURN(seconds / N);
}

namespace
{
KEPT void overloaded(int)
{
    BURN(0.05);
}

KEPT void overloaded(const char *)
{
    BURN(0.05);
}
} // namespace

KEPT size_t containers(double seconds)
{
    size_t sum = 0;
    FOR_CPU_SECONDS(seconds)
    {
        std::map<std::string, std::vector<int>> groups;
        for (int i = 0; i < TURNS(5000); i++)
            groups[std::to_string(i * 7919 % 701)].push_back(i * 104729 % 997); // fills the map
        for (auto &group : groups)
            std::sort(group.second.begin(), group.second.end(), [](int x, int y) { return x > y; });
        sum += groups.size();
    }
    return sum;
}

int main()
{
    work<1>(0.2);
    work<2>(0.2);
    overloaded(0);
    overloaded("");
    return containers(0.5) == 0;
}
