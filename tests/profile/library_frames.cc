// Does its I/O through library code that is linked into the program.
#include <algorithm>
#include <fstream>
#include <iterator>
#include <thread>
#include <unistd.h>

// Stand for Rust's standard library, under its legacy and v0 symbols.
[[gnu::noinline]] long write_v0() __asm__("_RNvXs9_NtCs75vJTIYSa2J_3std2fsNtB5_4FileNtNtB7_2io5Write5write");
[[gnu::noinline]] long write_legacy() __asm__("_ZN3std2io5Write9write_all17h0123456789abcdefE");

long write_v0()
{
    return write(STDOUT_FILENO, "x", 1) + 1;
}

long write_legacy()
{
    return write_v0() + 1;
}

namespace app
{
template <class Value> [[gnu::noinline]] void dump_values(Value value)
{
    std::ofstream out("values");
    std::fill_n(std::ostream_iterator<Value>(out, "\n"), 100000, value);
}

[[gnu::noinline]] bool call_rust()
{
    return write_legacy() == 3;
}
} // namespace app

int main()
{
    app::dump_values(7);
    std::thread([] { std::ofstream("thread") << 1 << std::endl; }).join();
    return !app::call_rust();
}
