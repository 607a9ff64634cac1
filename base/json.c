#include "base/json.h"

#include "base/input.h"

enum {
    DEEPEST_NESTING = 64
};

bool fc_json_check_limits(const char *text, FcOrigin origin, GError **error)
{
    int32_t depth = 0;
    const char *quote = NULL;
    for (const char *c = text; *c; c++) {
        origin.line += *c == '\n';
        if (quote && *c == '\\' && c[1])
            c++;
        else if (*c == '"')
            quote = quote ? NULL : c;
        else if (!quote)
            depth += (*c == '[' || *c == '{') - (*c == ']' || *c == '}');
        if (depth > DEEPEST_NESTING || (quote && c - quote > FC_LONGEST_VALUE_BYTES))
            return fc_fail_at(error, origin,
                              "the JSON is past the limit of %s; check that this is the right file",
                              quote ? "16 MiB for a value" : "nesting 64 deep");
    }
    return true;
}

json_t *fc_json_parse(const char *text, const char *file, const char *remedy, GError **error)
{
    if (!fc_json_check_limits(text, fc_origin(file, 1), error))
        return NULL;
    json_error_t problem;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    if (root)
        return root;
    const FcOrigin origin = fc_origin(file, MAX(problem.line, 0));
    if (*text && json_error_code(&problem) == json_error_premature_end_of_input)
        fc_fail_cut_off(error, origin, "%s, so the file is cut off; %s", problem.text, remedy);
    else
        fc_fail_at(error, origin, "%s; %s", problem.text, remedy);
    return NULL;
}

const char *fc_json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
