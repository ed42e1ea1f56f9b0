// Copies "in" to "out" through C++ streams.
#include <fstream>
#include <string>

__attribute__((noinline)) static void copy_lines(std::istream &in, std::ostream &out)
{
    for (std::string line; std::getline(in, line);)
        out << line << '\n';
}

int main()
{
    std::ifstream in("in");
    std::ofstream out("out");
    copy_lines(in, out);
}
