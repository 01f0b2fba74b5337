/* --asm: each instruction's cost, between the source lines that it came from. */
#include "report.h"

#include "libsample/binary/arch/disassembler.h"
#include "libsample/binary/module.h"

enum { USUAL_FUNCTIONS = 5 };

/* One stretch of machine code. A match that was inlined brings the function that holds it. */
struct piece {
    struct module *module;
    struct symbol extent;
    uint32_t row;
};

struct listing {
    struct report *report;
    struct sources sources;
    VEC(struct module *) modules; /* by mapping */
    VEC(struct piece) pieces;
    VEC(struct instruction) code;
    total_vec totals; /* by instruction */
    source_frame_vec frames;
    struct records records;
};

static void listing_free(struct listing *listing)
{
    sources_free(&listing->sources);
    vec_each (module, &listing->modules)
        module_release(module);
    vec_free(&listing->modules);
    vec_free(&listing->pieces);
    vec_free(&listing->code);
    vec_free(&listing->totals);
    vec_free(&listing->frames);
}

static sp_error *open_module(struct listing *listing, sp_mapping_id id)
{
    struct module **module = &listing->modules.items[id];
    sp_mapping mapping = sp_profile_mapping(listing->report->view.stacks.profile, id);
    if (*module)
        return NULL;
    TRY(module_new(MODULE_FILE, mapping.file, mapping.build_id, &listing->report->load->read.paths,
                   module));
    module_seek_file(*module, (struct binary_identity){.is_program = id == 0});
    return NULL;
}

/* False if the location is not in the module's file. */
static bool address_in(const struct listing *listing, const struct module *module,
                       sp_location location, uint64_t *address)
{
    if (location.mapping == SP_NONE)
        return false;
    sp_mapping mapping = sp_profile_mapping(listing->report->view.stacks.profile, location.mapping);
    return module->elf && equal(mapping.file, module->path) &&
           (!*mapping.build_id || build_ids_match(mapping.build_id, module->build_id)) &&
           elf_address_of_offset(module->elf, location.address - mapping.start + mapping.offset,
                                 address);
}

static sp_error *add_piece(struct listing *listing, const struct frame *frame,
                           const struct module **unusable)
{
    const struct stacks *stacks = &listing->report->view.stacks;
    sp_location location = frame->location == stacks->no_stack
                               ? (sp_location){.mapping = SP_NONE}
                               : sp_profile_location(stacks->profile, frame->location);
    if (location.mapping == SP_NONE)
        return NULL;
    TRY(open_module(listing, location.mapping));
    struct piece piece = {
        .module = listing->modules.items[location.mapping],
        .row = stacks->frames.items[stacks->first_frame.items[frame->location + 1] - 1].row};
    uint64_t address;
    if (!address_in(listing, piece.module, location, &address)) {
        *unusable = *unusable ? *unusable : piece.module;
        return NULL;
    }
    TRY(module_function(piece.module, address, &piece.extent));
    vec_each (known, &listing->pieces)
        if (known->extent.start == piece.extent.start &&
            equal(known->module->path, piece.module->path))
            return NULL;
    return piece.extent.end ? vec_push(&listing->pieces, piece) : NULL;
}

static sp_error *find_pieces(struct listing *listing, const id_vec *rows, const char *regex)
{
    const struct module *unusable = NULL;
    vec_each (row, rows)
        vec_each (frame, &listing->report->view.stacks.frames)
            if (frame->row == *row)
                TRY(add_piece(listing, frame, &unusable));
    const char *problem = unusable && !unusable->elf ? module_problem((struct module *)unusable)
                                                     : "lacks the sampled addresses";
    if (unusable && listing->pieces.count)
        return warn(&listing->report->view.warnings, "binary", "some matches are left out: %s %s",
                    unusable->path, problem);
    if (unusable)
        return error_argument("cannot disassemble: %s %s", unusable->path, problem);
    return listing->pieces.count
               ? NULL
               : error_argument("the profile has no addresses of code for '%s'", regex);
}

static sp_error *decode(struct listing *listing, const struct piece *piece)
{
    const struct arch *arch = arch_of_machine(piece->module->elf->header.e_machine);
    if (!arch)
        return error_argument("cannot disassemble %s: it is for neither x86-64 nor AArch64",
                              piece->module->path);
    SCOPED_DISASSEMBLER disassembler = {0};
    TRY(disassembler_open(&disassembler, arch));
    struct bytes code = elf_bytes_at(piece->module->elf, piece->extent.start);
    code.size = (size_t)MIN(code.size, piece->extent.end - piece->extent.start);
    listing->code.count = 0;
    for (uint64_t address = piece->extent.start; code.size;)
        TRY(vec_push(&listing->code, disassembler_read(&disassembler, arch, &code, &address)));
    return NULL;
}

static sp_error *count(struct listing *listing, const struct piece *piece)
{
    const struct stacks *stacks = &listing->report->view.stacks;
    SCOPED_MEMORY id_vec keys = {0};
    vec_each (frame, &stacks->frames) {
        uint64_t address;
        bool is_here =
            frame->location != stacks->no_stack &&
            address_in(listing, piece->module,
                       sp_profile_location(stacks->profile, frame->location), &address) &&
            address < piece->extent.end;
        const struct instruction *instruction =
            is_here ? vec_floor(&listing->code, address, address) : NULL;
        TRY(vec_push(&keys, (uint32_t)(instruction ? (size_t)(instruction - listing->code.items)
                                                   : listing->code.count)));
    }
    listing->totals.count = 0;
    TRY(vec_extend_to(&listing->totals, listing->code.count + 1));
    for (size_t i = 0; i < stacks->sample_count; i++)
        totals_add_sample(stacks, i, keys.items, listing->totals.items);
    return NULL;
}

static sp_error *describe(struct listing *listing, const struct piece *piece,
                          const struct instruction *instruction, struct text *text,
                          struct source_frame *place)
{
    text_add(text, instruction->text);
    if (instruction->target &&
        (instruction->target <= piece->extent.start || instruction->target >= piece->extent.end)) {
        TRY(module_symbolize(piece->module, instruction->target, &listing->frames));
        if (listing->frames.count)
            text_printf(text, " <%s>", vec_last(&listing->frames)->name);
    }
    TRY(module_symbolize(piece->module, instruction->address, &listing->frames));
    *place = listing->frames.count ? listing->frames.items[0] : (struct source_frame){.file = ""};
    return text_check(text);
}

static sp_error *add_source_line(struct listing *listing, struct table *table,
                                 const struct source_frame *place)
{
    const struct source_text *source;
    SCOPED_TEXT line = {0};
    TRY(sources_get(&listing->sources, place->file, &source));
    const char *text = source_line(source, place->line);
    text_printf(&line, "%s:%u  %s", base_name(place->file), place->line,
                text ? skip_blanks(text) : "");
    table_row(table, STYLE_DIM);
    for (size_t i = 1; i < table->column_count; i++)
        table_name(table, 0, "");
    table_code(table, text_string(&line));
    return NULL;
}

static sp_error *write_piece(struct listing *listing, const struct piece *piece)
{
    static const struct column columns[] = {
        {"In itself", COLUMN_DETAIL}, {"share", COLUMN_NUMBER},   {"With callees", COLUMN_DETAIL},
        {"share", COLUMN_NUMBER},     {"Address", COLUMN_NUMBER}, {"Instruction", COLUMN_CODE}};
    SCOPED_TABLE(table, columns);
    const struct stacks *stacks = &listing->report->view.stacks;
    struct source_frame place, last = {.file = ""};
    for (size_t i = 0; i < listing->code.count; i++) {
        const struct total *total = &listing->totals.items[i];
        SCOPED_TEXT text = {0};
        char address[24];
        snprintf(address, sizeof address, "0x%" PRIx64, listing->code.items[i].address);
        TRY(describe(listing, piece, &listing->code.items[i], &text, &place));
        if (listing->records.stream) {
            record_row(&listing->records, &stacks->rows.items[piece->row], place.file, total->self,
                       total->inclusive);
            record_integer(&listing->records, place.line);
            record_text(&listing->records, address);
            record_text(&listing->records, text_string(&text));
            continue;
        }
        if (place.line && (place.line != last.line || !equal(place.file, last.file)))
            TRY(add_source_line(listing, &table, &place));
        last = place;
        table_row(&table, style_for_share(stacks_percent(stacks, total->inclusive)));
        table_share(&table, stacks, total->self);
        table_share(&table, stacks, total->inclusive);
        table_name(&table, 0, address);
        table_name(&table, 2, text_string(&text));
    }
    return table_print(&table, &listing->report->terminal);
}

sp_error *show_assembly(struct report *report, const char *regex)
{
    SCOPED(listing_free)
    struct listing listing = {
        .report = report,
        .sources = {.profile = report->view.stacks.profile, .paths = &report->load->sources}};
    SCOPED_MEMORY total_vec totals = {0};
    SCOPED_MEMORY id_vec rows = {0};
    TRY(vec_extend_to(&listing.modules, sp_profile_mapping_count(report->view.stacks.profile)));
    TRY(totals_by_row(&report->view.stacks, &totals));
    TRY(report_matching_rows(report, regex, totals.items, &rows));
    TRY(find_pieces(&listing, &rows, regex));
    size_t shown = MIN(listing.pieces.count, report_limit(report, USUAL_FUNCTIONS));
    report_begin(report);
    if (report->format != FORMAT_TEXT)
        listing.records = report_records(report, ROW_KEYS ",line,address,text");
    for (const struct piece *piece = listing.pieces.items; piece < listing.pieces.items + shown;
         piece++) {
        TRY(decode(&listing, piece));
        TRY(count(&listing, piece));
        if (!listing.records.stream)
            report_function_heading(report, piece->row, &totals.items[piece->row]);
        TRY(write_piece(&listing, piece));
    }
    if (listing.records.stream)
        records_end(&listing.records);
    report_more_functions(report, listing.pieces.count - shown);
    return warn_of_sources(&report->view.warnings, &listing.sources);
}
