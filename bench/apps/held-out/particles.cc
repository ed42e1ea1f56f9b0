// particles DIRECTORY slow|fixed: moves particles and writes restart files, in the main thread or in another.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <future>
#include <print>
#include <string>
#include <unistd.h>
#include <vector>

[[gnu::noinline]] void write_restart(const std::string &path, const std::vector<double> &positions)
{
    std::FILE *file = std::fopen(path.c_str(), "w");
    if (!file || std::fwrite(positions.data(), sizeof(double), positions.size(), file) != positions.size() ||
        std::fflush(file) || fdatasync(fileno(file)) || std::fclose(file))
        std::abort();
}

int main(int, char **argv)
{
    std::vector<double> positions(3 << 20, 0.5);
    std::future<void> pending_write;
    std::chrono::duration<double> blocked_time{};
    for (int step = 0; step < 40; step++) {
        if (step % 10 == 0) {
            auto start = std::chrono::steady_clock::now();
            auto path = std::format("{}/restart.{}", argv[1], step);
            if (std::string(argv[2]) == "slow")
                write_restart(path, positions);
            else
                pending_write = std::async(std::launch::async, write_restart, path, positions);
            blocked_time += std::chrono::steady_clock::now() - start;
        }
        for (double &position : positions)
            position += std::sin(position);
    }
    std::println("timer {}", blocked_time.count());
}
