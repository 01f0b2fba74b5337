#include "pids.h"

#include "options.h"

#include "libsample/base/text.h"

static sp_error *parse_list(const char *list, id_vec *pids)
{
    for (const char *at = list;; at++) {
        uint64_t pid = 0;
        at = skip_blanks(at);
        at += *at == '+';
        bool is_number = parse_decimal(&at, &pid);
        if (!is_number || !pid || pid > INT32_MAX || (*at && !strchr(", \n", *at)))
            return error_usage("--pid takes whole numbers from 1 to %d, not '%s'", INT32_MAX, list);
        TRY(vec_push(pids, (uint32_t)pid));
        if (!*at)
            return NULL;
    }
}

sp_error *parse_pids(const string_vec *lists, id_vec *pids)
{
    vec_each (list, lists)
        TRY(parse_list(*list, pids));
    return NULL;
}
