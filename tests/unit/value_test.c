/* Values, between the bytes of each type of schema and JSON. */
#include "broker/schema/value.h"

#include "base/base64.h"
#include "base/json_scan.h"
#include "tests/support/world.h"

/* protoc has made this of:
 *
 *     syntax = "proto3";
 *     message M {
 *       enum E { ZERO = 0; ONE = 1; MINUS = -1; }
 *       uint64 u = 1; sint32 z = 2; int32 i = 3; sfixed64 x = 4; float f = 5; double d = 6;
 *       string s = 7; bytes b = 8; E e = 9; repeated fixed32 list = 10; map<int32, M> by = 11;
 *       M inner = 12; oneof choice { bool t = 13; string w = 14; }
 *     } */
static const char native[] =
    "{'rootMessageTypeName':'M','rootFileDescriptorName':'f','fileDescriptorSet':'"
    "CvACCgFmIuICCgFNEgwKAXUYASABKARSAXUSDAoBehgCIAEoEVIBehIMCgFpGAMgASgFUgFpEgwKAXgYBCABKBBS"
    "AXgSDAoBZhgFIAEoAlIBZhIMCgFkGAYgASgBUgFkEgwKAXMYByABKAlSAXMSDAoBYhgIIAEoDFIBYhISCgFlGAkg"
    "ASgOMgQuTS5FUgFlEhIKBGxpc3QYCiADKAdSBGxpc3QSGgoCYnkYCyADKAsyCi5NLkJ5RW50cnlSAmJ5EhgKBWlu"
    "bmVyGAwgASgLMgIuTVIFaW5uZXISDgoBdBgNIAEoCEgAUgF0Eg4KAXcYDiABKAlIAFIBdxo5CgdCeUVudHJ5EhAK"
    "A2tleRgBIAEoBVIDa2V5EhgKBXZhbHVlGAIgASgLMgIuTVIFdmFsdWU6AjgBIioKAUUSCAoEWkVSTxAAEgcKA09O"
    "RRABEhIKBU1JTlVTEP///////////wFCCAoGY2hvaWNlYgZwcm90bzM="
    "'}";

#define DEFAULTS \
    "'u':0,'z':0,'i':0,'x':0,'f':0.0,'d':0.0,'s':'','b':'','e':'ZERO','list':[],'by':{}"
#define BYTES(text) slice_of(text, sizeof(text) - 1)

static struct arena arena;
static struct parsed_schema schema;
static struct error error;

/* The texts of these tests have single quotes for double ones. */
static struct slice quoted(const char *text)
{
    char *copy = arena_copy(&arena, text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return slice_of_text(copy);
}

static void use_definition(struct definition definition)
{
    json_decref(schema.definition.properties);
    schema_free(&schema);
    cr_assert(schema_parse(&definition, &schema, &error) == OK, "%s", error.message);
}

static void use(Schema__Type type, const char *text)
{
    use_definition((struct definition){type, quoted(text), .properties = NULL});
}

static const char *decode(const MessageMetadata *metadata, struct slice payload)
{
    SCRATCH_WRITER(out);
    if (message_value_decode(&schema, metadata, payload, &out, &error) != OK)
        return error.message;
    return arena_text(&arena, out.text.items, out.text.count);
}

static void expect_decoded(struct slice payload, const char *json)
{
    expect_text(decode(&(MessageMetadata)MESSAGE_METADATA__INIT, payload),
                (const char *)quoted(json).data);
}

/* Returns the payload, after checking that it decodes to `back`. */
static struct slice encode(const char *json, const char *back)
{
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    struct slice payload;
    cr_assert(message_value_encode(&schema, quoted(json), &arena, &metadata, &payload, &error) ==
                  OK,
              "%s: %s", json, error.message);
    expect_text(decode(&metadata, payload), (const char *)quoted(back).data);
    return payload;
}

static void expect_both_ways(struct slice payload, const char *json)
{
    cr_assert(slice_equal(encode(json, json), payload), "%s", json);
}

static void expect_refused(const char *json, const char *reason)
{
    cr_assert(message_value_encode(&schema, quoted(json), &arena, &(MessageMetadata){0},
                                   &(struct slice){0}, &error) == ERR_BAD_REQUEST,
              "%s", json);
    expect_contains(error.message, reason);
}

Test(value, numbers_are_compared_by_every_digit)
{
    static const char *const ascending[] = {"-1e400",
                                            "-10",
                                            "-9.99",
                                            "-1e-400",
                                            "0",
                                            "0.001",
                                            "0.1",
                                            "0.10000000000000000001",
                                            "1",
                                            "9007199254740992",
                                            "9007199254740993",
                                            "1e99999999999999999999"};
    static const char *const same[][2] = {
        {"-0.0", "0e5"}, {"100", "1.00E+2"}, {"0.015", "15e-3"}, {"10.50", "10.5"}};
    for (size_t i = 0; i < LENGTH(ascending); i++)
        for (size_t j = 0; j < LENGTH(ascending); j++)
            expect_int(json_scan_compare_numbers(quoted(ascending[i]), quoted(ascending[j])),
                       order_of(i, j));
    for (size_t i = 0; i < LENGTH(same); i++)
        expect_int(json_scan_compare_numbers(quoted(same[i][0]), quoted(same[i][1])), 0);
}

Test(value, json_keeps_its_numbers_and_only_json_passes_for_it)
{
    use(SCHEMA__TYPE__Json, "'int'");
    expect_decoded(
        quoted(" {'a' : [1.10, -0.0, 1e400, 18446744073709551616], ' ':'\\u00e9 \x7f'}\n"),
        "{'a':[1.10,-0.0,1e400,18446744073709551616],' ':'\\u00e9 \\u007f'}");
    static const char *const wrong[] = {"",      "01",   "1.",    "[1,]",    "{'a'}",
                                        "{a:1}", "'\t'", "'\\x'", "'\\u12'", "'\xff'",
                                        "[1] 2", "nul",  "[1}",   "'a"};
    for (size_t i = 0; i < LENGTH(wrong); i++)
        cr_assert(json_scan_check(quoted(wrong[i]), &error) != OK, "%s", wrong[i]);
    cr_assert(slice_is(json_scan_string(quoted("'\\ud83d\\ude00\\n\\u20ac'"), &arena), "😀\n€"));
}

Test(value, primitives)
{
    static const struct {
        Schema__Type type;
        const char *base64, *json;
    } cases[] = {
        {SCHEMA__TYPE__Bool, "AQ==", "true"},
        {SCHEMA__TYPE__Int8, "gA==", "-128"},
        {SCHEMA__TYPE__Int64, "f/////////8=", "9223372036854775807"},
        {SCHEMA__TYPE__Float, "R/EgYA==", "123456.75"},
        {SCHEMA__TYPE__Float, "PczMzQ==", "0.1"},
        {SCHEMA__TYPE__Float, "/4AAAA==", "'-Infinity'"},
        {SCHEMA__TYPE__Double, "gAAAAAAAAAA=", "-0.0"},
        {SCHEMA__TYPE__Double, "P9MzMzMzMzQ=", "0.30000000000000004"},
        {SCHEMA__TYPE__Timestamp, "//////////8=", "'1969-12-31T23:59:59.999Z'"},
        {SCHEMA__TYPE__Instant, "AAAAAAAAADwAAAAB", "'1970-01-01T00:01:00.000000001Z'"},
        {SCHEMA__TYPE__LocalDate, "AAAAAAAAAAE=", "'1970-01-02'"},
        {SCHEMA__TYPE__LocalTime, "AAAAAAAAA+g=", "'00:00:00.000001'"},
        {SCHEMA__TYPE__LocalDateTime, "AAAAAAAAAAEAAAAAAAAAAA==", "'1970-01-02T00:00:00.000'"},
        {SCHEMA__TYPE__String, "MTIz", "'123'"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct slice payload;
        cr_assert(base64_parse(cases[i].base64, &arena, &payload));
        use(cases[i].type, "");
        expect_both_ways(payload, cases[i].json);
    }
    use(SCHEMA__TYPE__Float, "");
    expect_decoded(BYTES("abc"), "it has 3 bytes, and not 4");
    expect_refused("1e40", "is not a value of type FLOAT");
}

Test(value, avro_decimals_are_never_rounded)
{
    use(SCHEMA__TYPE__Avro, "{'type':'bytes','logicalType':'decimal','precision':30,'scale':3}");
    expect_both_ways(BYTES("\x02\x00"), "0.000");
    expect_both_ways(BYTES("\x02\x80"), "-0.128");
    expect_both_ways(BYTES("\x04\x00\x80"), "0.128");
    encode("-123456789012345678901234567.891", "-123456789012345678901234567.891");
    encode("1.5e2", "150.000");
    encode("0.0010000", "0.001");
    expect_refused("0.0001", "0.0001 is no decimal of 30 digits, 3 after the point");
    expect_refused("1e27", "is no decimal");
    use(SCHEMA__TYPE__Avro,
        "{'type':'fixed','name':'F','size':2,'logicalType':'decimal','precision':9}");
    expect_both_ways(BYTES("\xff\xff"), "-1");
    expect_refused("32768", "is no decimal");
    use(SCHEMA__TYPE__Avro, "{'type':'bytes','logicalType':'big-decimal'}");
    expect_both_ways(BYTES("\x06\x02\x0f\x04"), "0.15");
    expect_both_ways(BYTES("\x06\x02\x0f\x03"), "15e2");
}

Test(value, avro_times_and_other_logical_types)
{
    use(SCHEMA__TYPE__Avro, "{'type':'long','logicalType':'timestamp-nanos'}");
    expect_both_ways(BYTES("\x01"), "'1969-12-31T23:59:59.999999999Z'");
    expect_refused("'2300-01-01T00:00:00Z'", "timestamp-nanos");
    use(SCHEMA__TYPE__Avro, "{'type':'long','logicalType':'timestamp-millis'}");
    encode("'2026-03-01T13:00:00+01:00'", "'2026-03-01T12:00:00.000Z'");
    encode("9223372036854775807", "9223372036854775807");
    expect_refused("'2026-03-01T12:00:00.0001Z'", "timestamp-millis");
    use(SCHEMA__TYPE__Avro, "{'type':'int','logicalType':'time-millis'}");
    encode("86400000", "86400000");
    use(SCHEMA__TYPE__Avro, "{'type':'fixed','name':'U','size':16,'logicalType':'uuid'}");
    expect_both_ways(BYTES("0123456789abcdef"), "'30313233-3435-3637-3839-616263646566'");
    use(SCHEMA__TYPE__Avro, "{'type':'fixed','name':'D','size':12,'logicalType':'duration'}");
    expect_both_ways(BYTES("\1\0\0\0\2\0\0\0\xff\xff\xff\xff"),
                     "{'months':1,'days':2,'milliseconds':4294967295}");
    use(SCHEMA__TYPE__Avro, "{'type':'string','logicalType':'date'}");
    expect_both_ways(BYTES("\x02x"), "'x'");
}

Test(value, an_avro_union_takes_the_branch_that_changes_nothing)
{
    static const char values[] = "[9007199254740993,0.123456789012345,0.5,{'string':'x'}]";
    use(SCHEMA__TYPE__Avro, "{'type':'array','items':['null','float','double','long','string',"
                            "{'type':'map','values':'string'}]}");
    encode(values, values);
    encode("[{'long':5}]", "[5]");
}

Test(value, avro_names_the_field_that_is_wrong)
{
    use(SCHEMA__TYPE__Avro,
        "{'type':'record','name':'R','fields':[{'name':'a','type':{'type':'array','items':["
        "{'type':'record','name':'X','fields':[{'name':'x','type':'float'}]},"
        "{'type':'record','name':'Y','fields':[{'name':'y','type':'bytes'}]}]}}]}");
    expect_both_ways(BYTES("\x02\x02\x02\xff\x00"), "{'a':[{'y':'ÿ'}]}");
    encode("{'a':[{'x':1.00000005960464478}]}", "{'a':[{'x':1.0000001}]}");
    expect_refused("{'a':[{'x':1},{'x':1,'z':2}]}", "a: item 1: z: X has no such field");
    expect_refused("{'a':[],'a':[]}", "duplicate");
    expect_decoded(BYTES("\x02\x04"), "a: the union has no branch 2");
    expect_decoded(BYTES("\x00\x00"), "1 bytes follow the value");
    use(SCHEMA__TYPE__Avro, "{'type':'array','items':'null'}");
    expect_decoded(BYTES("\xfe\xff\xff\xff\x7f"), "the value is too deep or too large");
}

Test(value, a_json_schema_takes_what_jackson_writes)
{
    use(SCHEMA__TYPE__Json,
        "{'type':'record','name':'R','fields':[{'name':'n','type':'int'},"
        "{'name':'note','type':['null','string']},"
        "{'name':'price','type':['null',{'type':'string','java-class':'java.math.BigDecimal'}]},"
        "{'name':'any','type':['null',{'type':'record','name':'Object','fields':[]}]}]}");
    encode("{'n':1,'price':1.50,'any':[1]}", "{'n':1,'price':1.50,'any':[1]}");
    expect_refused("{'n':2147483648}", "n: expected a value of type int");
    expect_refused("{'n':1,'note':{'string':'a'}}", "note: the value fits no branch");
}

Test(value, protobuf_as_protoc_writes_it)
{
    const char *json =
        "{'u':18446744073709551615,'z':-2147483648,'i':-1,'x':-9007199254740993,"
        "'f':123456.75,'d':-0.0,'s':'é','b':'/w==','e':'MINUS','list':[4294967295,1],"
        "'by':{'-5':{" DEFAULTS ",'t':false}}}";
    struct slice payload;
    cr_assert(
        base64_parse("CP///////////wEQ/////w8Y////////////ASH////////f/y1gIPFHMQAAAAAAAACAOgLDqUIB"
                     "/0j///////////8BUgj/////AQAAAFoPCPv//////////wESAmgA",
                     &arena, &payload));
    use(SCHEMA__TYPE__ProtobufNative, native);
    expect_decoded(payload, json);
    encode(json, json);
    expect_decoded(BYTES("\x62\x02\x68\x00\x78\x07\x62\x02\x68\x01\x82\x01\x01\x61"),
                   "{" DEFAULTS ",'inner':{" DEFAULTS ",'t':true},'15':7,'16':'a'}");
    expect_decoded(BYTES("\x62\x02\x3a\x01"), "inner: a field is malformed, cut short or a group");
    expect_decoded(BYTES("\x38\x01"), "s: it is not written as a string");
    expect_refused("{'by':{'1':{'e':'TWO'}}}", "by: 1: value: e: expected a value of type M.E");
    expect_refused("{'u':-1}", "u: expected a value of type uint64");
    expect_refused("{'list':[4294967296]}", "list: item 0: expected");
    expect_refused("{'v':1}", "v: M has no such field");
    expect_refused("{'t':false,'w':''}", "w: it is in a oneof with t");
    encode("{'t':null,'w':'a','inner':{'t':true}}",
           "{" DEFAULTS ",'inner':{" DEFAULTS ",'t':true},'w':'a'}");
}

Test(value, protobuf_without_a_descriptor_goes_by_its_parsing_info)
{
    const char *info =
        (const char *)quoted("[{'number':3,'name':'n','type':'SINT64','label':'LABEL_OPTIONAL'},"
                             "{'number':4,'name':'m','type':'MESSAGE'}]")
            .data;
    use_definition((struct definition){SCHEMA__TYPE__Protobuf, quoted("'int'"),
                                       .properties = json_pack("{ss}", "__PARSING_INFO__", info)});
    expect_both_ways(BYTES("\x18\x03"), "{'n':-2}");
    expect_decoded(BYTES("\x22\x03\x0a\x01x"), "{'m':{'1':'x'}}");
    use(SCHEMA__TYPE__Protobuf, "'int'");
    expect_decoded(BYTES("\x18\x03"), "{'3':3}");
}

Test(value, a_key_and_a_value_in_either_encoding)
{
    const struct definition parts[] = {{.type = SCHEMA__TYPE__Int16, quoted("")},
                                       {.type = SCHEMA__TYPE__None, quoted("")}};
    for (int separated = 0; separated < 2; separated++) {
        use_definition(
            definition_join(parts, (const char *const[]){NULL, NULL}, separated, &arena));
        expect_both_ways(separated ? BYTES("a") : BYTES("\0\0\0\2\1\2\0\0\0\1a"),
                         "{'key':258,'value':'a'}");
        encode("{'key':null,'value':{'base64':'AP8='}}", "{'key':null,'value':{'base64':'AP8='}}");
        encode("{'key':1}", "{'key':1,'value':null}");
        expect_refused("{'key':70000}", "key: '70000' is not a value of type INT16");
    }
}

Test(value, a_member_is_found_behind_brackets_and_escapes_at_every_offset)
{
    static const char *const pieces[] = {"\\\"]", "\\\\", "\\\\\\\"}", "]}", "[{", "\\u005d"};
    for (size_t piece = 0; piece < LENGTH(pieces); piece++)
        for (int pad = 0; pad < 2 * 8 * 8; pad++) {
            const char *inner = arena_format(&arena, "[[{\"k\":\"%*s%s\"}],%*s\"%s\",{}]", pad % 16,
                                             "", pieces[piece], pad / 16, "", pieces[piece]);
            struct slice text = slice_of_text(arena_format(&arena, "{\"a\":%s,\"b\":7}", inner));
            cr_assert(slice_is(json_scan_get(text, slice_of_text("a"), &arena), inner), "%s",
                      inner);
            cr_assert(slice_is(json_scan_get(text, slice_of_text("b"), &arena), "7"), "%s", inner);
        }
}
