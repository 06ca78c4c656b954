/*
 * Assignments, increments and decrements. All become one typed node: `left` is the place and `right` the new value. If
 * `binding` is set, it holds the place's old value while `right` is computed. If `condition` is set too, it is an
 * amount that may be added to the place atomically instead.
 */
#include "d/check/function.h"

/* An assignment to an unknown name creates the variable. */
static void create_if_new(struct d_checker *checker, const struct d_node *target, const struct d_node *value)
{
    struct d_compiler *compiler = checker->compiler;
    const struct d_node *name = target->kind == D_NODE_INDEX ? target->left : target;
    if (name->kind != D_NODE_NAME || d_name_find(compiler, name->position, name->text) ||
        d_is_builtin_name(name->text) || d_function_find(name->text) || checker->locals)
        return;
    if (name != target && name->scope == D_CLAUSE)
        D_REFUSE(checker, name, "D_ARR_LOCAL", "local variables may not be used as associative arrays: %s", name->text);

    struct d_type *type = value ? value->type : compiler->types.int64;
    if (value && (type->kind == D_VOID || type->kind == D_DYNAMIC))
        D_REFUSE(checker, value, "D_OP_DYN", "operator = cannot be applied to operand of type \"%s\"", type->name);
    if (type->kind == D_STRING || (type->kind == D_ARRAY && d_is_text(type)))
        type = compiler->types.string;
    else if (type->kind == D_ARRAY)
        type = d_type_pointer(compiler, type->target);
    struct d_variable *variable = d_variable_new(compiler, name->position, name->text, name->scope, type);
    if (name != target) {
        variable->keys.count = target->count;
        variable->keys.slots = arena_new(&compiler->arena, target->count * sizeof(struct d_slot));
    }
}

static const char *operator_name(struct d_checker *checker, const struct d_node *node)
{
    const char *name = d_operator_names[node->operation];
    return d_format(checker->compiler, "%s%s", name, node->kind == D_NODE_STEP ? name : "=");
}

static void check_writable(struct d_checker *checker, const struct d_node *node, const struct d_node *place)
{
    if (!place->is_place)
        D_REFUSE(checker, node, "D_OP_LVAL", "operator %s requires modifiable lvalue as an operand",
                 operator_name(checker, node));
    if (place->read_only)
        D_REFUSE(checker, node, "D_OP_WRITE", "operator %s can only be applied to a writable variable",
                 operator_name(checker, node));
    while (place->kind == D_NODE_MEMBER || place->kind == D_NODE_INDEX)
        place = place->left;
    if (place->kind == D_NODE_DEREFERENCE)
        checker->compiler->uses_scratch = true;
}

/* DTrace refuses a variable that points sometimes into scratch memory and sometimes not, so portable scripts have none.
 */
static void track_alloca(struct d_checker *checker, const struct d_node *node, struct d_variable *variable,
                         const struct d_node *value)
{
    if (variable->type->kind != D_POINTER || d_is_null(value))
        return;
    *(value->from_alloca ? &variable->holds_alloca : &variable->holds_other) = true;
    if (value->maybe_alloca || (variable->holds_alloca && variable->holds_other))
        D_REFUSE(checker, node, "D_ALLOCA_INCOMPAT", "%s cannot hold both pointers from alloca( ) and others",
                 variable->name);
}

static struct d_node *check_plain(struct d_checker *checker, const struct d_node *node)
{
    struct d_compiler *compiler = checker->compiler;
    struct d_node *value = d_check_value(checker, node->right);
    create_if_new(checker, node->left, value);
    struct d_node *place = d_check_value(checker, node->left);
    if (place->type->kind == D_ARRAY && place->is_place && !place->read_only)
        D_REFUSE(checker, node, "D_OP_ARRFUN", "operator = may not be applied to operand of type \"%s\"",
                 d_type_name(compiler, place->type));

    /* Storing 0 frees a dynamic variable of any type. */
    bool frees =
        place->kind == D_NODE_VARIABLE && d_is_null(value) && (place->count || place->variable->scope == D_THREAD);
    if (!frees && !d_is_assignable(place->type, value))
        D_REFUSE(checker, node, "D_OP_INCOMPAT", "operands have incompatible types: \"%s\" = \"%s\"",
                 d_type_name(compiler, place->type), d_type_name(compiler, value->type));
    check_writable(checker, node, place);
    if (place->kind == D_NODE_VARIABLE)
        track_alloca(checker, node, place->variable, value);

    struct d_node *typed = d_typed(checker, D_NODE_ASSIGN, node, place->type);
    typed->left = place;
    typed->right = d_convert(checker, value, place->type);
    typed->bound = typed->right->bound;
    typed->from_alloca = value->from_alloca;
    return typed;
}

static bool points_to_nothing(const struct d_type *type)
{
    return type->kind == D_POINTER && (type->target->kind == D_VOID || type->target->kind == D_FUNCTION_TYPE);
}

static void check_additive(struct d_checker *checker, const struct d_node *node, const struct d_type *place,
                           const struct d_type *amount)
{
    const char *name = operator_name(checker, node);
    if (points_to_nothing(place) || points_to_nothing(amount))
        D_REFUSE(checker, node, "D_OP_VFPTR", "operator %s requires known size", name);
    if (node->kind != D_NODE_STEP && (place->kind == D_STRING || amount->kind == D_STRING || amount->kind == D_POINTER))
        D_REFUSE(checker, node, "D_OP_INCOMPAT", "operands have incompatible types: \"%s\" %s \"%s\"",
                 d_type_name(checker->compiler, place), name, d_type_name(checker->compiler, amount));
    if (!d_is_scalar(place) || !d_is_scalar(amount))
        D_REFUSE(checker, node, "D_OP_SCALAR", "operator %s requires operands of scalar type", name);
}

static struct d_node *check_compound(struct d_checker *checker, const struct d_node *node)
{
    struct d_compiler *compiler = checker->compiler;
    create_if_new(checker, node->left, NULL);
    struct d_node *place = d_check_value(checker, node->left);
    struct d_node *amount =
        node->right ? d_check_value(checker, node->right) : d_integer(checker, node, compiler->types.int32, 1);
    bool adds = node->operation == D_ADD || node->operation == D_SUBTRACT;
    if (adds)
        check_additive(checker, node, place->type, amount->type);

    struct d_node *typed = d_typed(checker, D_NODE_ASSIGN, node, place->type);
    struct d_node *old = d_typed(checker, D_NODE_BOUND, node, place->type);
    typed->binding = old->binding = D_NEW(compiler, struct d_binding);
    typed->left = place;
    typed->right = d_convert(checker, d_apply(checker, node, node->operation, old, amount), place->type);
    typed->postfix = node->postfix;
    typed->from_alloca = place->from_alloca;
    check_writable(checker, node, place);
    if (adds && d_is_integer(place->type)) {
        struct d_node *zero = d_integer(checker, node, compiler->types.int64, 0);
        typed->condition = node->operation == D_ADD ? amount : d_apply(checker, node, D_SUBTRACT, zero, amount);
    }
    return typed;
}

struct d_node *d_check_assignment(struct d_checker *checker, const struct d_node *node)
{
    if (node->operation != D_NO_OPERATOR)
        return check_compound(checker, node);
    return d_is_aggregation(node->left) ? d_check_aggregation(checker, node->left, node->right)
                                        : check_plain(checker, node);
}
