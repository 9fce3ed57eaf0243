#include <jansson.h>

#include "core/model/index/tree.h"

#define LONGEST_JSON (64 * KIB)
#define HEAVIEST 1e9

struct parser {
    struct node *nodes;
    size_t used, leaves;
    struct rejection *rejection;
};

static bool read_leaf(struct parser *parser, struct bytes term, struct node **node)
{
    bool is_plain = term.size > 0 && term.size <= LONGEST_LEAF;
    for (size_t i = 0; i < term.size; i++)
        is_plain &= !byte_is_space(term.at[i]) && term.at[i] != '(' && term.at[i] != ')';
    if (!is_plain)
        return reject(parser->rejection, REJECT_MALFORMED,
                      "the tree has the term \"%.*s\"; expected 1 to %d bytes, without spaces or "
                      "round brackets",
                      BYTES_SHOWN(term), LONGEST_LEAF);
    if (++parser->leaves > MAX_LEAVES)
        return reject(parser->rejection, REJECT_TOO_LARGE,
                      "the tree has more than %d leaves, and each doubles its table", MAX_LEAVES);
    *node = &parser->nodes[parser->used++];
    **node = (struct node){.term_size = term.size};
    memcpy((*node)->term, term.at, term.size);
    return true;
}

static bool read_node(struct parser *parser, json_t *value, struct node **node);

/* A node with one child has that child's table. */
static bool read_children(struct parser *parser, json_t *array, struct node **node)
{
    struct node *first = NULL, **end = &first;
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (!read_node(parser, json_array_get(array, i), end))
            return false;
        end = *end ? &(*end)->next : end;
    }
    *node = first;
    if (first && first->next) {
        *node = &parser->nodes[parser->used++];
        **node = (struct node){first};
    }
    return true;
}

static bool read_node(struct parser *parser, json_t *value, struct node **node)
{
    json_t *given = json_object_get(value, "weight");
    double weight = given ? json_number_value(given) : 1;
    if (json_is_object(value))
        value = json_object_get(value, json_object_get(value, "term") ? "term" : "tree");
    if (weight < 1 / HEAVIEST || weight > HEAVIEST)
        return reject(parser->rejection, REJECT_MALFORMED,
                      "a weight in the tree is not a number from 1e-9 to 1e9");
    if (!json_is_string(value) && !json_is_array(value))
        return reject(parser->rejection, REJECT_MALFORMED,
                      "expected a tree of arrays and strings, or of objects with a weight and a "
                      "term or a tree");
    bool read = json_is_string(value) ? read_leaf(parser, bytes_of(json_string_value(value)), node)
                                      : read_children(parser, value, node);
    if (read && *node)
        (*node)->weight = weight;
    return read;
}

bool tree_parse(struct bytes json, struct node *nodes, struct node **root,
                struct rejection *rejection)
{
    json_error_t problem;
    if (json.size > LONGEST_JSON)
        return reject(rejection, REJECT_TOO_LARGE, "the tree is too large; it may have %d leaves",
                      MAX_LEAVES);
    json_t *tree = json_loadb((const char *)json.at, json.size, 0, &problem);
    bool read = tree ? read_node(&(struct parser){nodes, .rejection = rejection}, tree, root)
                     : reject(rejection, REJECT_MALFORMED, "the tree is no JSON: %s", problem.text);
    json_decref(tree);
    return read;
}
