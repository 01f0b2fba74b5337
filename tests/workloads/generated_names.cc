// Functions whose names the compiler makes up: an OpenMP region, a coroutine, a very long instance.
#include "burn.h"

#if __cpp_impl_coroutine
#include <coroutine>
#include <utility>

struct task {
    struct promise_type {
        task get_return_object()
        {
            return {};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
};

KEPT task resumable(double seconds)
{
    co_await std::suspend_never{};
    BURN(seconds);
}

KEPT void region()
{
#pragma omp parallel num_threads(1)
    BURN(0.05);
}

template <int> struct a_type_with_a_rather_long_name {
};

template <class...> KEPT void long_instance()
{
    BURN(0.05);
}

template <int... numbers> void call_long_instance(std::integer_sequence<int, numbers...>)
{
    long_instance<a_type_with_a_rather_long_name<numbers>...>();
}

int main()
{
    resumable(0.05);
    region();
    call_long_instance(std::make_integer_sequence<int, 150>{});
}
#endif
