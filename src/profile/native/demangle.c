#include "profile/native/demangle.h"

#include "base/text.h"
#include "profile/native/demangle_rust.h"

#include <dlfcn.h>

typedef char *cxx_demangler(const char *symbol, char *buffer, size_t *length, int *status);

// The C++ runtime is loaded on demand, since most commands never need it.
static char *call_cxx_demangler(const char *symbol)
{
    static cxx_demangler *demangler;
    void *runtime = demangler ? nullptr : dlopen("libstdc++.so.6", RTLD_LAZY);
    demangler = runtime ? (cxx_demangler *)dlsym(runtime, "__cxa_demangle") : demangler;
    return demangler ? demangler(symbol, nullptr, nullptr, &(int){}) : nullptr;
}

// Turns "void ns::f<int>(int) const" into "ns::f", in place. A lambda gets the name of the function around it.
static void remove_types(char *name)
{
    char *out = name;
    int depth = 0;
    for (const char *in = name; *in && (depth || strncmp(in, "::{lambda", 9) != 0);) {
        size_t kept_length = !strncmp(in, "(anonymous namespace)", 21) ? 21
                             : !strncmp(in, "operator()", 10)          ? 10
                             : !strncmp(in, "operator", 8)             ? 8 + strspn(in + 8, "<>=-")
                                                                       : 0;
        if (kept_length && !depth) {
            out = (char *)memmove(out, in, kept_length) + kept_length;
            in += kept_length;
            continue;
        }
        char character = *in++;
        if (strchr("<([{", character))
            depth++;
        else if (strchr(">)]}", character))
            depth--;
        else if (!depth && character != ' ')
            *out++ = character;
        else if (!depth && (in[-2] == ')' || *in == '['))
            break; // qualifiers or "[clone .cold]" follow
        else if (!depth && !(out - name >= 8 && memmem(MAX(name, out - 10), MIN(10, out - name), "operator", 8)))
            out = name; // that was the return type
    }
    *out = '\0';
}

const char *demangle_function_name(const char *symbol)
{
    const char *rust_name = symbol ? demangle_rust_symbol(symbol) : nullptr;
    if (rust_name)
        return rust_name;
    AUTO_FREE char *name = symbol && !strncmp(symbol, "_Z", 2) ? call_cxx_demangler(symbol) : nullptr;
    if (!name)
        return symbol;
    remove_types(name);
    return text_intern(name);
}
