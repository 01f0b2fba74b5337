/*
 * The functions inside libsample.so that the tools use too. They are linked under a prefix, in a
 * private version node, so that none can meet a name in a user's program.
 */
#pragma once

#define PRAGMA(words) _Pragma(#words)
#define PRIVATE(name) PRAGMA(redefine_extname name sp_private_##name)

/* clang-format off */

/* base/arena.h */
PRIVATE(arena_allocate_block)
PRIVATE(arena_copy)
PRIVATE(arena_free)
PRIVATE(arena_printf)
PRIVATE(arena_reset)
PRIVATE(arena_string)

/* base/common.h */
PRIVATE(error_code)
PRIVATE(error_context)
PRIVATE(error_first)
PRIVATE(error_system)
PRIVATE(error_with_code)
PRIVATE(monotonic_ns)
PRIVATE(prefault)
PRIVATE(release_fd)
PRIVATE(succeeded)

/* base/escape.h */
PRIVATE(put_escaped)
PRIVATE(text_add_escaped)

/* base/gzip.h */
PRIVATE(gunzip)
PRIVATE(gzip)
PRIVATE(gzip_plausible_size)
PRIVATE(is_gzip)

/* base/hash.h */
PRIVATE(hash_bytes)
PRIVATE(id_table_free)
PRIVATE(id_table_insert)
PRIVATE(id_table_reserve)
PRIVATE(id_table_warm)
PRIVATE(int_map_free)
PRIVATE(int_map_put)
PRIVATE(int_map_remove)
PRIVATE(intern)
PRIVATE(intern_copy)
PRIVATE(interner_find)
PRIVATE(interner_free)

/* base/input.h */
PRIVATE(input_fill)
PRIVATE(input_name)
PRIVATE(input_open)
PRIVATE(input_read_rest)
PRIVATE(open_regular)
PRIVATE(read_regular)

/* base/lines.h */
PRIVATE(copy_text)
PRIVATE(decode_text)
PRIVATE(lines_next)

/* base/output.h */
PRIVATE(output_check)
PRIVATE(output_commit)
PRIVATE(output_discard)
PRIVATE(output_open)
PRIVATE(output_open_like)
PRIVATE(output_target)

/* base/path.h */
PRIVATE(folder_length)
PRIVATE(path_format)
PRIVATE(path_tidy)

/* base/text.h */
PRIVATE(format_hex)
PRIVATE(is_control)
PRIVATE(next_line)
PRIVATE(parse_decimal)
PRIVATE(parse_hex)
PRIVATE(text_add)
PRIVATE(text_add_bytes)
PRIVATE(text_add_shell_word)
PRIVATE(text_add_utf8)
PRIVATE(text_check)
PRIVATE(text_cut)
PRIVATE(text_free)
PRIVATE(text_printf)
PRIVATE(text_string)
PRIVATE(text_vprintf)
PRIVATE(utf8_next)

/* base/vec.h */
PRIVATE(compare_leading_u64)
PRIVATE(compare_strings)
PRIVATE(ids_reset)
PRIVATE(upper_bound)
PRIVATE(vec_grow)

/* profile/conventions.h */
PRIVATE(label_find)
PRIVATE(profile_add_named_location)
PRIVATE(profile_begin)

/* profile/copy.h */
PRIVATE(copier_free)
PRIVATE(copier_start)
PRIVATE(copy_location)
PRIVATE(copy_outline)
PRIVATE(copy_sample)
PRIVATE(copy_sample_with_stack)
PRIVATE(copy_sources)
PRIVATE(copy_timed_samples)

/* profile/encoder.h */
PRIVATE(profile_write_like)

/* profile/facts.h */
PRIVATE(warning_add)
PRIVATE(profile_clear_comments)
PRIVATE(fact_kind_of)
PRIVATE(facts_include)
PRIVATE(fact_parse)
PRIVATE(fact_set_number)
PRIVATE(fact_set_text)
PRIVATE(fact_variants)
PRIVATE(fact_warning_code)
PRIVATE(facts_of_profile)

/* profile/input_limits.h */
PRIVATE(check_depth)
PRIVATE(limit_bytes)
PRIVATE(limit_depth)
PRIVATE(limit_unpacked)

/* profile/journal.h */
PRIVATE(journal_add)
PRIVATE(journal_clear)
PRIVATE(journal_write)

/* profile/masking.h */
PRIVATE(profile_mask_commands)
PRIVATE(text_add_masked)

/* profile/names.h */
PRIVATE(profile_function_names)
PRIVATE(profile_string_count)

/* profile/runs.h */
PRIVATE(count_runs)
PRIVATE(profile_add_run_label)
PRIVATE(run_name_from)
PRIVATE(runs_find)
PRIVATE(runs_free)
PRIVATE(runs_total)

/* profile/source_digest.h */
PRIVATE(source_normalize)

/* profile/timeline.h */
PRIVATE(moment_log_add)
PRIVATE(moment_log_note)
PRIVATE(profile_add_moment)
PRIVATE(profile_add_numbered_sample)
PRIVATE(profile_has_timeline)
PRIVATE(profile_list_moments)
PRIVATE(profile_salvage_moments)
PRIVATE(profile_timeline_problem)

/* profile/unit_scale.h */
PRIVATE(same_metric)
PRIVATE(unit_scale_of)
