// endl FILE slow|fixed: writes short lines that end with std::endl or with '\n'.
#include <fstream>
#include <string_view>

[[gnu::noinline]] void write_events(std::ostream &stream, bool flushes_each_line)
{
    for (int index = 0; index < 1'000'000; index++) {
        stream << "event accepted";
        if (flushes_each_line)
            stream << std::endl;
        else
            stream << '\n';
    }
}

int main(int, char **argv)
{
    std::ofstream stream(argv[1]);
    write_events(stream, std::string_view(argv[2]) == "slow");
    return !stream.flush();
}
