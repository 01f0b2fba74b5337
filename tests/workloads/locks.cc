// In each shape one thread holds a lock for 0.3 s, two thirds of it in `compute` and one third in
// `nap`, while another waits for it. locks SHAPE
#include "burn.h"

#include <atomic>
#include <condition_variable>
#include <linux/futex.h>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace store
{
std::mutex guard;
std::shared_mutex catalogue;
struct {
    long count;
    std::timed_mutex inner;
} account;
int bare_word;
} // namespace store

KEPT static void compute()
{
    double end = seconds_on(CLOCK_MONOTONIC) + 0.2;
    while (seconds_on(CLOCK_MONOTONIC) < end)
        SPIN(20000);
}

KEPT static void nap()
{
    usleep(100000); /* sleeps with the lock */
}

template <typename Wait, typename Release> static void contend(Wait wait, Release release)
{
    std::thread waiter(wait);
    compute();
    nap();
    release();
    waiter.join();
}

KEPT static void take(std::mutex &mutex)
{
    const std::lock_guard<std::mutex> held(mutex); /* waits for a mutex */
}

KEPT static void look_up()
{
    const std::shared_lock<std::shared_mutex> held(store::catalogue); /* waits to read */
}

KEPT static void update()
{
    const std::unique_lock<std::shared_mutex> held(store::catalogue); /* waits to write */
}

KEPT static void deposit()
{
    if (store::account.inner.try_lock_for(std::chrono::seconds(9))) /* waits for a while */
        store::account.inner.unlock();
}

KEPT static void wait_bare()
{
    while (!__atomic_load_n(&store::bare_word, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, &store::bare_word, FUTEX_WAIT_PRIVATE, 0, 0);
}

static void wake_bare()
{
    __atomic_store_n(&store::bare_word, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &store::bare_word, FUTEX_WAKE_PRIVATE, 1);
}

static void hold(std::mutex &mutex)
{
    mutex.lock();
    contend([&] { take(mutex); }, [&] { mutex.unlock(); });
}

static void idle()
{
    std::condition_variable has_work;
    std::atomic<bool> is_over(false);
    auto wait = [&] {
        std::unique_lock<std::mutex> held(store::guard);
        has_work.wait(held, [&] { return is_over.load(); });
    };
    contend(wait, [&] {
        is_over = true;
        has_work.notify_all();
    });
}

KEPT static void inside()
{
    BURN(0.001);
}

KEPT static void outside()
{
    BURN(0.001);
}

static void take_turns()
{
    for (int i = 0; i < 300; i++) {
        store::guard.lock();
        inside();
        inside();
        store::guard.unlock();
        outside();
    }
}

int main(int argc, char **argv)
{
    const std::string shape = argc > 1 ? argv[1] : "";
    if (shape == "mutex") {
        hold(store::guard);
    } else if (shape == "heap") {
        hold(*std::make_unique<std::mutex>());
    } else if (shape == "writer") {
        store::catalogue.lock();
        contend(look_up, [] { store::catalogue.unlock(); });
    } else if (shape == "reader") {
        store::catalogue.lock_shared();
        contend(update, [] { store::catalogue.unlock_shared(); });
    } else if (shape == "member") {
        store::account.inner.lock();
        contend(deposit, [] { store::account.inner.unlock(); });
    } else if (shape == "futex") {
        contend(wait_bare, wake_bare);
    } else if (shape == "turns") {
        std::thread other(take_turns);
        take_turns();
        other.join();
    } else {
        idle();
    }
    return 0;
}
