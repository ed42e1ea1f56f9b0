#include "unit.h"

#include "base/memory.h"
#include "profile/native/demangle.h"

static const char *const names[][2] = {
    {"main", "main"},
    {"_Read", "_Read"},
    {"_ZN3app3LogIiE4dumpERKSt6vectorIiSaIiEE", "app::Log::dump"},
    {"_Z5writeIiEvT_", "write"},
    {"_Z5writei.cold", "write"},
    {"_ZNK3app3LoglsEi", "app::Log::operator<<"},
    {"_ZN12_GLOBAL__N_14saveEv", "(anonymous namespace)::save"},
    {"_ZZ4saveiENKUlvE_clEv", "save"},

    {"_ZN1r13write_records17h0123456789abcdefE", "r::write_records"},
    {"_ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.42", "r::main"},
    {"_ZN1r12Log$LT$T$GT$4dump17h0123456789abcdefE", "r::Log::dump"},
    {"_ZN48_$LT$std..fs..File$u20$as$u20$std..io..Write$GT$5write17h0123456789abcdefE", "std::fs::File::write"},
    {"_ZN41_$LT$std..fs..File$u20$as$u20$r..Save$GT$4save17h0123456789abcdefE", "r::Save::save"},

    {"_RNvCseXjxydO1HT6_1r13write_records", "r::write_records"},
    {"_RNCNvCseXjxydO1HT6_1r4main0B3_", "r::main"},
    {"_RNvCsGIExRX8pES_7___rustc12___rust_alloc", "__rustc::__rust_alloc"},
    {"_RNvMCs2qIstFCsiXO_6adler2NtB2_7Adler3211write_slice", "adler2::Adler32::write_slice"},
    {"_RNvXs9_NtCs75vJTIYSa2J_3std2fsNtB5_4FileNtNtB7_2io5Write5write", "std::fs::File::write"},
    {"_RNvMs_NtNtNtCs75vJTIYSa2J_3std2io8buffered9bufwriterINtB4_9BufWriterNtNtB8_5stdio9StdoutRawE14write_all_coldBa_",
     "std::io::buffered::bufwriter::BufWriter::write_all_cold"},
    {"_RNvB_1a", "_RNvB_1a"}, // refers to itself
};

static void test_symbols_become_qualified_names(void **)
{
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(demangle_function_name(names[i][0]), names[i][1]);
    assert_null(demangle_function_name(nullptr));
}

static void test_truncated_v0_symbols_stay_mangled(void **)
{
    const char *complete = "_RNvXs9_NtCs75vJTIYSa2J_3std2fsNtB5_4FileNtNtB7_2io5Write5write";
    for (size_t length = 0; length < strlen(complete); length++) {
        AUTO_FREE char *symbol = xasprintf("%.*s", (int)length, complete);
        assert_ptr_equal(demangle_function_name(symbol), symbol);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_symbols_become_qualified_names),
        cmocka_unit_test(test_truncated_v0_symbols_stay_mangled),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
