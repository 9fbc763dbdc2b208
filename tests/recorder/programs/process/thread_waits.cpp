// Expected: in each mode, the main thread waits while the worker computes for 100 ms.
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <functional>
#include <future>
#include <shared_mutex>
#include <string_view>
#include <thread>

#include "compute.h"

using Action = std::function<void()>;

static void run_pair(Action acquire, Action release, Action wait) {
  std::atomic<bool> is_acquired = false;
  std::thread worker{[&] {
    acquire();
    is_acquired = true;
    compute(100);
    release();
  }};
  while (!is_acquired) std::this_thread::yield();
  wait();
  worker.join();
}

int main(int, char** arguments) {
  const std::string_view mode = arguments[1];
  if (mode == "semaphore") {
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    run_pair([] {}, [&] { sem_post(&semaphore); }, [&] { sem_wait(&semaphore); });
  } else if (mode == "barrier") {
    std::barrier barrier{2};
    run_pair([] {}, [&] { barrier.arrive_and_wait(); }, [&] { barrier.arrive_and_wait(); });
  } else if (mode == "future") {
    std::promise<void> promise;
    run_pair([] {}, [&] { promise.set_value(); }, [&] { promise.get_future().wait(); });
  } else if (mode == "read_lock") {
    std::shared_mutex mutex;
    run_pair([&] { mutex.lock(); }, [&] { mutex.unlock(); }, [&] { std::shared_lock lock{mutex}; });
  } else if (mode == "write_lock") {
    std::shared_mutex mutex;
    run_pair([&] { mutex.lock_shared(); }, [&] { mutex.unlock_shared(); }, [&] { std::unique_lock lock{mutex}; });
  } else if (mode == "spin_lock") {
    pthread_spinlock_t lock;
    pthread_spin_init(&lock, 0);
    run_pair([&] { pthread_spin_lock(&lock); }, [&] { pthread_spin_unlock(&lock); }, [&] { pthread_spin_lock(&lock); });
  } else if (mode.starts_with("test_lock")) {
    const bool sleeps = mode == "test_lock_with_sleep";
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
      while (!omp_test_lock(&lock)) if (sleeps) usleep(200);
      compute(100);
      omp_unset_lock(&lock);
    }
  }
}
