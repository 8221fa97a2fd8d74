// The little of libc++ that the tests need and its headers lack.
#include <mutex>

void std::mutex::lock()
{
    pthread_mutex_lock(native_handle());
}

void std::mutex::unlock() noexcept
{
    pthread_mutex_unlock(native_handle());
}
