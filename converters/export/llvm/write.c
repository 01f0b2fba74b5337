#include "write.h"

#include "functions.h"

#include "libsample/base/output.h"

/* With fewer, most blocks of the warm code have no sample, and so look as if they never ran. */
enum { FEW_SAMPLES = 5000 };

sp_error *write_llvm(const struct stacks *stacks, const struct search_paths *paths,
                     struct warnings *warnings, const char *path)
{
    SCOPED(sampled_binaries_free) sampled_binary_vec binaries = {0};
    SCOPED(sample_tree_free) struct sample_tree tree = {0};
    SCOPED(output_discard) struct output output = {0};
    double used = 0;
    TRY(sampled_binaries_find(stacks, paths, warnings, &binaries));
    vec_each (binary, &binaries) {
        used += binary->by_build[BUILD_FOR_PROFILING];
        if (binary->hits.count)
            TRY(add_sampled_functions(&tree, binary));
    }
    if (tree.namesake)
        TRY(warn(warnings, "llvm-namesakes",
                 "several functions are named %s, and the compiler would give them one profile",
                 tree.namesake));
    if (stacks->precision == PRECISION_SAMPLED && used < FEW_SAMPLES)
        TRY(warn(warnings, "llvm-samples",
                 "%.0f samples are too few to tell cold code from warm, and may slow the program",
                 used));
    TRY(output_open(&output, path));
    TRY(sample_tree_print(&tree, output.stream));
    return output_commit(&output);
}
