/* Schemas are written with single quotes here, for want of raw strings. */
#include "tests/support/world.h"

#include "broker/schema/avro.h"

#define RECORD(name, fields) "{'type':'record','name':'" name "','fields':[" fields "]}"
#define FIELD(name, type) "{'name':'" name "','type':" type "}"
#define ENUM(name, rest) "{'type':'enum','name':'" name "','symbols':" rest "}"
#define FIXED(name, rest) "{'type':'fixed','name':'" name "','size':" rest "}"
#define ARRAY(items) "{'type':'array','items':" items "}"
#define MAP(values) "{'type':'map','values':" values "}"
#define DECIMAL(precision, scale) \
    "{'type':'bytes','logicalType':'decimal','precision':" #precision ",'scale':" #scale "}"
#define LIST(type) RECORD("L", FIELD("next", "['null','L']") "," FIELD("v", type))

static struct error error;

static enum err parse(const char *text, struct avro *avro)
{
    char *json = text_copy(text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    *avro = (struct avro){0};
    enum err err = avro_parse(slice_of(json, strlen(json)), avro, &error);
    free(json);
    return err;
}

static const char *parse_fault(const char *text)
{
    struct avro avro;
    enum err err = parse(text, &avro);
    avro_free(&avro);
    return err ? error.message : "";
}

static void parse_both(const char *first, const char *second, struct avro both[2])
{
    cr_assert(parse(first, &both[0]) == OK, "%s: %s", first, error.message);
    cr_assert(parse(second, &both[1]) == OK, "%s: %s", second, error.message);
}

static const char *read_fault(const char *reader, const char *writer)
{
    struct avro both[2];
    parse_both(reader, writer, both);
    enum err err = avro_resolve(&both[0], &both[1], &(struct comparison){.error = &error});
    avro_free(&both[0]);
    avro_free(&both[1]);
    return err ? error.message : "";
}

static bool same(const char *first, const char *second)
{
    struct avro both[2];
    parse_both(first, second, both);
    char *identities[] = {avro_identity(&both[0]), avro_identity(&both[1])};
    bool equal = text_equal(identities[0], identities[1]);
    for (int i = 0; i < 2; i++) {
        free(identities[i]);
        avro_free(&both[i]);
    }
    return equal;
}

Test(avro, a_malformed_schema_is_told_what_is_wrong)
{
    static const char *const cases[][2] = {
        {"", "it is not JSON"},
        {"'int' /* open", "it is not JSON"},
        {"7", "type must be a string"},
        {"{'type':{'type':'int'}}", "type must be a string"},
        {"{'type':'object'}", "the type 'object' is not defined"},
        {"{'type':'array'}", "the array has no items"},
        {"{'type':'record','name':'R'}", "fields must be an array"},
        {"{'type':'record','fields':[]}", "a type's name must be a string"},
        {RECORD("1R", ""), "'1R' is not a valid name"},
        {RECORD("int", ""), "may not be named int"},
        {RECORD("R", "3"), "a field's name must be a string"},
        {RECORD("R", FIELD("a\\u0000b", "'int'")), "a field's name must be a string"},
        {RECORD("R", FIELD("a-b", "'int'")), "'a-b' is not a valid name"},
        {RECORD("R", "{'name':'a'}"), "field 'a': type must be a string"},
        {RECORD("R", FIELD("a", "'int','aliases':[1]")), "an alias must be a string"},
        {RECORD("R", FIELD("a", "'int','order':'up'")), "order must be"},
        {RECORD("R", FIELD("a", "'int'") "," FIELD("a", "'int'")), "'a' appears twice"},
        {RECORD("R", FIELD("a", RECORD("R", ""))), "R is defined twice"},
        {RECORD("R", FIELD("a", "['int','int']")), "field 'a': a union has int twice"},
        {"['null',['int']]", "a union may not hold a union"},
        {FIXED("F", "1.5"), "F needs a size"},
        {ENUM("E", "['A','A']"), "'A' appears twice"},
        {ENUM("E", "['A'],'default':'B'"), "'B' is not a symbol of E"},
        {FIXED("F", "-1"), "F needs a size"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        expect_contains(parse_fault(cases[i][0]), cases[i][1]);
}

Test(avro, what_java_accepts_is_accepted)
{
    static const char *const cases[] = {
        "/* licence */ {'type':'int','doc':'http://x/*'} // end",
        RECORD("a.Outer$Inner", FIELD("größe", "'int','default':null")),
        RECORD("R", FIELD("a", "'double','default':100000000000000000000")),
        RECORD("R", FIELD("a", "'bytes','default':'\\u0000'")),
        RECORD("a.R", FIELD("x", "'Later'") "," FIELD("y", RECORD("Later", ""))),
        RECORD("R", FIELD("x", RECORD("b.S", FIELD("up", "['null',{'type':'R'}]")))),
        RECORD("R", FIELD("x", ENUM("E", "['A']")) "," FIELD("y", ENUM("E", "['A']"))),
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        expect_text(parse_fault(cases[i]), "");
}

Test(avro, identity_ignores_layout_and_docs_but_not_defaults_or_order)
{
    cr_assert(same("'int'", "{ 'type': 'int' }"));
    cr_assert(same(RECORD("a.R", FIELD("x", "['null','a.R'],'order':'ascending'")),
                   "{'fields':[{'type':['null','R'],'name':'x','doc':'d','aliases':['y']}],"
                   "'namespace':'a','name':'R','type':'record','doc':'d'}"));
    cr_assert(!same(RECORD("a.R", ""), RECORD("b.R", "")));
    cr_assert(
        !same(RECORD("R", FIELD("x", "'int'")), RECORD("R", FIELD("x", "'int','default':1"))));
    cr_assert(!same("['null','int']", "['int','null']"));
    cr_assert(!same(DECIMAL(4, 2), "'bytes'"));
    cr_assert(!same(ARRAY("'int'"), ARRAY("'long'")));
    cr_assert(!same(ENUM("E", "['A','B']"), ENUM("E", "['B','A']")));
    cr_assert(!same(FIXED("F", "1"), FIXED("F", "2")));
}

Test(avro, primitives_promote_one_way)
{
    static const char *const readable[] = {"10000000", "01000000", "00100000", "00110000",
                                           "00111000", "00111100", "00000011", "00000011"};
    for (int reader = AVRO_NULL; reader <= AVRO_STRING; reader++)
        for (int writer = AVRO_NULL; writer <= AVRO_STRING; writer++)
            expect_int(!*read_fault(text_short("'%s'", avro_kind_names[reader]).text,
                                    text_short("'%s'", avro_kind_names[writer]).text),
                       readable[reader][writer] == '1');
}

Test(avro, resolution_follows_the_specification)
{
    static const char *const cases[][3] = {
        /* reader, writer, fault */
        {RECORD("New", ""), RECORD("Old", FIELD("a", "'int'")), ""},
        {RECORD("R", FIELD("a", "'int','default':0")), RECORD("R", ""), ""},
        {RECORD("R", FIELD("n", "'int','default':'none'")), RECORD("R", ""),
         "field 'n': it is not written, and its default is no int"},
        {RECORD("R", FIELD("n", "'int','default':'none'")), RECORD("R", FIELD("n", "'int'")), ""},
        {RECORD("R", FIELD("n", "['null','int'],'default':1")), RECORD("R", ""), ""},
        {RECORD("R", FIELD("n", "['null','int'],'default':''")), RECORD("R", ""),
         "field 'n': it is not written, and its default is no branch of its union"},
        {RECORD("R", FIELD("n", ARRAY("'long'") ",'default':null")), RECORD("R", ""), ""},
        {RECORD("R", FIELD("n", MAP("'long'") ",'default':{'k':true}")), RECORD("R", ""),
         "field 'n': it is not written, and its default is no long"},
        {RECORD("R", FIELD("n", "'double','default':'NaN'")), RECORD("R", ""), ""},
        {RECORD("R", FIELD("n", RECORD("S", FIELD("x", "'int'")) ",'default':{}")), RECORD("R", ""),
         "field 'n.x': it is not written, and has no default"},
        {RECORD("R", FIELD("a", "['null','int']")), RECORD("R", ""),
         "field 'a': it is not written, and has no default"},
        {RECORD("R", FIELD("b", "'long','aliases':['a']")), RECORD("R", FIELD("a", "'int'")), ""},
        {RECORD("R", FIELD("a", ARRAY(MAP(RECORD("S", FIELD("b", "'int'")))))),
         RECORD("R", FIELD("a", ARRAY(MAP(RECORD("S", FIELD("b", "'string'")))))),
         "field 'a.b': string cannot be read as int"},
        {ARRAY("'int'"), MAP("'int'"), "map cannot be read as array"},
        {"['null','long']", "'int'", ""},
        {"'long'", "['int','long']", ""},
        {"'int'", "['null','int']", "null cannot be read as int"},
        {"['null','int']", "['null','string']", "string cannot be read as any branch of the union"},
        {"[" RECORD("A", FIELD("x", "'int'")) "," RECORD("B", "") "]", RECORD("C", ""), ""},
        {"[" RECORD("A", FIELD("x", "'int'")) "," RECORD("B", "") "]", RECORD("A", ""),
         "field 'x': it is not written, and has no default"},
        {ENUM("a.E", "['B','A']"), ENUM("b.E", "['A']"), ""},
        {ENUM("E", "['A'],'default':'A'"), ENUM("E", "['A','B']"), ""},
        {ENUM("E", "['A']"), ENUM("E", "['A','B']"),
         "the reader's enum E has no symbol B and no default"},
        {ENUM("E", "['A']"), ENUM("F", "['A']"), "F cannot be read as E"},
        {ENUM("E", "['A'],'aliases':['F']"), ENUM("F", "['A']"), ""},
        {FIXED("F", "4"), FIXED("F", "8"), "F of 8 bytes cannot be read as one of 4"},
        {DECIMAL(6, 2), DECIMAL(4, 2), ""},
        {DECIMAL(4, 1), DECIMAL(4, 2), "decimal(4, 2) cannot be read as decimal(4, 1)"},
        {"{'type':'long','logicalType':'timestamp-millis'}", "'int'", ""},
        {LIST("'long'"), LIST("'int'"), ""},
        {LIST("'int'"), LIST("'long'"), "field 'v': long cannot be read as int"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        expect_text(read_fault(cases[i][0], cases[i][1]), cases[i][2]);
}

/* Inner matches while the branch A is being tried, but only if A does, and it does not. */
Test(avro, a_failed_branch_leaves_no_assumption_behind)
{
#define CYCLE(name, type) \
    RECORD(name, FIELD("in", RECORD("Inner", FIELD("back", "'" name "'"))) "," FIELD("v", type))
    expect_text(read_fault(RECORD("R", FIELD("x", "[" CYCLE("A", "'int'") "," RECORD(
                                                      "B", "") "]") "," FIELD("y", "'Inner'")),
                           RECORD("R", FIELD("x", CYCLE("W", "'long'")) "," FIELD("y", "'Inner'"))),
                "field 'y.back.v': long cannot be read as int");
}

/* A union of `count` records. Each has `fields`, in which @ stands for the next record's name. */
static char *chain(const char *prefix, int count, const char *fields)
{
    VEC(char) text = {0};
    for (int i = 0; i < count; i++) {
        struct short_text head =
            text_short("%c{'type':'record','name':'%s%d','fields':[", i ? ',' : '[', prefix, i);
        struct short_text next = text_short("'%s%d'", prefix, (i + 1) % count);
        vec_append(&text, head.text, strlen(head.text));
        for (const char *at = fields; *at; at++)
            vec_append(&text, *at == '@' ? next.text : at, *at == '@' ? strlen(next.text) : 1);
        vec_append(&text, "]}", 2);
    }
    vec_append(&text, "]", 2);
    return text.items;
}

static const char *read_fault_of(char *reader, char *writer)
{
    const char *fault = read_fault(reader, writer);
    free(reader);
    free(writer);
    return fault;
}

Test(avro, depth_and_work_are_bounded)
{
    char deep[1001] = {0};
    memset(mempcpy(deep, memset((char[500]){0}, '[', 500), 500), ']', 500);
    expect_contains(parse_fault(deep), "nested more than 256 deep");

    const char *forks = FIELD("a", "@") "," FIELD("b", "@");
    expect_text(read_fault_of(chain("R", 100, forks), chain("R", 100, forks)), "");
    expect_contains(read_fault_of(chain("R", 1000, forks), chain("R", 1000, forks)), "256 levels");

    /* Every record of the writer is tried against all of the reader's, and only the last fits. */
    char *most = chain("R", 1000, FIELD("a", "'int'"));
    char *reader = text_format("%.*s," RECORD("Last", "") "]", (int)strlen(most) - 1, most);
    expect_contains(read_fault_of(reader, chain("W", 1000, "")), "1000000 steps");
    free(most);

    char *wide = chain("R", 10001, "");
    expect_contains(parse_fault(wide), "at most 10000 branches");
    free(wide);
}

/* Each of `count` records has a union of the same 26 short names. */
static const char *fault_with_namespace(int width, int count)
{
    char names[26 * 4 + 1], *at = names;
    for (int name = 'a'; name <= 'z'; name++)
        at += sprintf(at, "'%c',", name);
    char *field = text_format(FIELD("a", "[%s'null']"), names);
    char *records = chain("R", count, field);
    char *schema = text_format(RECORD("%0*d.Root", FIELD("a", "%s")), width, 0, records);
    const char *fault = parse_fault(schema);
    free(schema);
    free(records);
    free(field);
    return fault;
}

/* Names are looked up last, so "not defined" means that the bounds were kept. */
Test(avro, namespaces_cost_no_more_than_the_schemas_size_allows)
{
    expect_contains(fault_with_namespace(100, 100), "is not defined");
    expect_contains(fault_with_namespace(1000, 100), "namespaces may add up to at most");
    expect_contains(fault_with_namespace(150, 9000), "at most 16777216 bytes");
}
