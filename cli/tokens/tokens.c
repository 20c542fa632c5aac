#include "cli/tokens/tokens.h"

#include "base/file.h"
#include "base/io/loop.h"
#include "broker/auth/token.h"
#include "cli/common/command.h"
#include "cli/common/java_text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* What a verb is given, and what it leaves to be released. */
struct call {
    char *algorithm, *output, *private_file, *public_file;
    char *subject, *expiry, *secret_key, *pair_key, *token_file;
    bool base64, from_stdin;
    struct texts headers, operands;

    struct key *key;
    struct secret first, second;
    json_t *claims, *header;
};

struct verb {
    const char *name, *operand, *brief, *summary, *example;
    const struct option *flags;
    enum err (*run)(struct call *call, struct error *error);
};

/* Keys */

static enum err write_key(const char *path, struct secret key, mode_t mode, struct error *error)
{
    int file =
        path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode) : dup(STDOUT_FILENO);
    bool written = file >= 0 && write(file, key.bytes, key.size) == (ssize_t)key.size;
    written &= file >= 0 && close(file) == 0;
    return written ? OK
                   : error_set(error, ERR_SYSTEM, "Cannot write %s: %s", path ? path : "the key",
                               strerror(errno));
}

static enum err create_secret_key(struct call *call, struct error *error)
{
    TRY(key_generate_secret(call->algorithm, &call->first, error));
    call->second = secret_to_base64(call->first);
    return write_key(call->output, call->base64 ? call->second : call->first, 0600, error);
}

static enum err create_key_pair(struct call *call, struct error *error)
{
    if (!call->private_file || !call->public_file)
        return error_set(error, ERR_BAD_REQUEST,
                         "Give --output-private-key and --output-public-key");
    TRY(key_generate_pair(call->algorithm, &call->first, &call->second, error));
    TRY(write_key(call->private_file, call->first, 0600, error));
    return write_key(call->public_file, call->second, 0666, error);
}

static enum err read_key(struct call *call, enum key_kind kind, struct error *error)
{
    const char *pair_flag = kind == KEY_PRIVATE ? "--private-key" : "--public-key";
    if (!call->secret_key == !call->pair_key)
        return error_set(error, ERR_BAD_REQUEST, "Give either --secret-key or %s", pair_flag);
    if (key_read(call->secret_key ? call->secret_key : call->pair_key,
                 call->secret_key ? KEY_SECRET : kind, &call->key, error) != OK)
        return error_prefix(error, "%s", call->secret_key ? "--secret-key" : pair_flag);
    if (call->algorithm && !key_suits(call->key, call->algorithm))
        return error_set(error, ERR_INVALID, "The key is not one for %s", call->algorithm);
    return OK;
}

/* Tokens */

static enum err create(struct call *call, struct error *error)
{
    call->claims = json_pack("{ss}", "sub", call->subject);
    if (!call->claims || !*call->subject)
        return error_set(error, ERR_BAD_REQUEST, "Give the role with --subject");
    if (call->expiry) {
        int64_t seconds;
        struct error cause;
        if (quantity_parse(call->expiry, UNIT_SECONDS, QUANTITY_PULSAR_FLAG, &seconds, &cause))
            return error_set(error, ERR_BAD_REQUEST, "--expiry-time: %s", cause.message);
        json_put_int(call->claims, "exp", clock_wall_us() / 1000000 + seconds);
    }
    call->header = json_pack("{ss*}", "alg", call->algorithm);
    vec_each(header, &call->headers.list)
        if (!json_put_pair(call->header, *header))
            return error_set(error, ERR_BAD_REQUEST, "--headers takes key=value, not '%s'",
                             *header);
    TRY(read_key(call, KEY_PRIVATE, error));
    TRY(token_sign(call->key, call->header, call->claims, &call->first.bytes, error));
    puts(call->first.bytes);
    return OK;
}

static enum err read_token(struct call *call, const char **token, struct error *error)
{
    const char *given = call->operands.list.count > 0 ? call->operands.list.items[0] : NULL;
    if (call->operands.list.count > 1)
        return error_set(error, ERR_BAD_REQUEST, "Give one token");
    if (!given && call->from_stdin) {
        size_t capacity = 0;
        if (getline(&call->first.bytes, &capacity, stdin) < 0)
            return error_set(error, ERR_INVALID, "Standard input holds no token");
    } else if (!given && call->token_file) {
        TRY(file_read(call->token_file, &call->first.bytes, &call->first.size, error));
    } else if (!(call->first.bytes = text_copy(given ? given : getenv("TOKEN")))) {
        return error_set(
            error, ERR_BAD_REQUEST,
            "Give the token as an argument, with --stdin or --token-file, or in TOKEN");
    }
    *token = text_trim(call->first.bytes);
    return OK;
}

static enum err show(struct call *call, struct error *error)
{
    const char *token;
    TRY(read_token(call, &token, error));
    const char *dot = strchr(token, '.');
    struct secret header = {0};
    bool decoded = dot && secret_from_base64(token, dot - token, &header) &&
                   secret_from_base64(dot + 1, strcspn(dot + 1, "."), &call->second);
    if (decoded)
        printf("%s\n---\n%s\n", header.bytes, call->second.bytes);
    secret_free(&header);
    return decoded ? OK : error_set(error, ERR_INVALID, "The token is not a JWT");
}

/* Prints the claims as Pulsar does, as in {sub=admin, exp=1900000000}. */
static enum err validate(struct call *call, struct error *error)
{
    const char *token;
    struct verified_token verified;
    TRY(read_key(call, KEY_PUBLIC, error));
    TRY(read_token(call, &token, error));
    TRY(token_verify(call->key, slice_of_text(token), clock_wall_us() / 1000, 0, &verified, error));
    call->claims = verified.claims;
    print_java(call->claims, stdout);
    putchar('\n');
    return OK;
}

/* clang-format off */
#define FLAG(...) FLAG_OF(struct call, __VA_ARGS__, NULL)
#define ALGORITHM(initial) FLAG_OF(struct call, "--signature-algorithm", "-a", TEXT, algorithm, initial)
#define SECRET_KEY \
    {FLAG("--secret-key", "-sk", TEXT, secret_key), .summary = "The secret key: a path, or a file: or data: URL"}
#define TOKEN_SOURCES \
    {FLAG("--stdin", "-i", BOOL, from_stdin), .summary = "Read the token from standard input"}, \
    {FLAG("--token-file", "-f", TEXT, token_file), .summary = "Read the token from a file"}

static const struct verb verbs[] = {
    {"create-secret-key", NULL, "Make a secret key",
     "Makes a key that both signs and verifies tokens.",
     "--output secret.key",
     (const struct option[]){
        {ALGORITHM("HS256"), .summary = "HS256, HS384 or HS512"},
        {FLAG("--output", "-o", TEXT, output), .summary = "A file, in place of standard output"},
        {FLAG("--base64", "-b", BOOL, base64), .summary = "Write it in base64, for a data: URL"},
        {0}}, create_secret_key},
    {"create-key-pair", NULL, "Make a private and a public key",
     "Makes a private key to sign with, and a public one for the broker.",
     "--output-private-key private.key --output-public-key public.key",
     (const struct option[]){
        {ALGORITHM("RS256"), .summary = "RS, PS or ES, with 256, 384 or 512"},
        {FLAG("--output-private-key", NULL, TEXT, private_file), .summary = "The file for the private key"},
        {FLAG("--output-public-key", NULL, TEXT, public_file), .summary = "The file for the public key"},
        {0}}, create_key_pair},
    {"create", NULL, "Make a token",
     "Prints a new token.",
     "--secret-key secret.key --subject admin --expiry-time 30d",
     (const struct option[]){
        {FLAG("--subject", "-s", TEXT, subject), .summary = "Its role"},
        {FLAG("--expiry-time", "-e", TEXT, expiry), .summary = "How long it lasts, such as 1h, 3d or 10y. Otherwise forever"},
        SECRET_KEY,
        {FLAG("--private-key", "-pk", TEXT, pair_key), .summary = "Or else the private key"},
        {ALGORITHM(NULL), .summary = "The algorithm, if not the strongest that the key suits"},
        {FLAG("--headers", "-hs", TEXTS, headers), .summary = "One further header, as key=value. May be repeated"},
        {0}}, create},
    {"show", " [TOKEN]", "Print what a token says",
     "Prints a token's header and claims, without checking them.",
     "--token-file admin.token",
     (const struct option[]){TOKEN_SOURCES, {0}}, show},
    {"validate", " [TOKEN]", "Check a token against a key",
     "Checks a token's signature and times, and prints its claims.",
     "--secret-key secret.key --token-file admin.token",
     (const struct option[]){
        SECRET_KEY,
        {FLAG("--public-key", "-pk", TEXT, pair_key), .summary = "Or else the public key"},
        {ALGORITHM(NULL), .summary = "An algorithm that the key must suit"},
        TOKEN_SOURCES,
        {0}}, validate},
};
/* clang-format on */

static void print_help(const struct verb *verb)
{
    printf("Usage: geminga tokens %s [OPTIONS]%s\n\n%s\n\n  geminga tokens %s %s\n\nOptions:\n",
           verb->name, verb->operand ? verb->operand : "", verb->summary, verb->name,
           verb->example);
    options_print_help(verb->flags, stdout);
}

static int run(const struct verb *verb, char **arguments)
{
    struct call call = {0};
    struct error error;
    int exit_code = EXIT_SUCCESS;
    options_init(verb->flags, &call);
    if (options_ask_for_help(arguments))
        print_help(verb);
    else if (options_parse_arguments(verb->flags, &call, arguments,
                                     verb->operand ? &call.operands : NULL, &error) != OK)
        exit_code = EXIT_USAGE;
    else if (verb->run(&call, &error) != OK)
        exit_code = error.code == ERR_BAD_REQUEST ? EXIT_USAGE : EXIT_FAILURE;
    if (exit_code != EXIT_SUCCESS)
        fprintf(stderr, "geminga tokens %s: %s\n", verb->name, error.message);

    key_free(call.key);
    secret_free(&call.first);
    secret_free(&call.second);
    json_decref(call.claims);
    json_decref(call.header);
    texts_free(&call.operands);
    options_free(verb->flags, &call);
    return exit_code;
}

static int gen_doc(char **arguments)
{
    if (options_ask_for_help(arguments)) {
        puts("Usage: geminga tokens gen-doc\n\nPrints the help of every verb, as Markdown.\n\n"
             "  geminga tokens gen-doc");
        return EXIT_SUCCESS;
    }
    puts("# geminga tokens");
    for (size_t i = 0; i < LENGTH(verbs); i++) {
        printf("\n## %s\n\n```\n", verbs[i].name);
        print_help(&verbs[i]);
        puts("```");
    }
    return EXIT_SUCCESS;
}

int tokens_command(char **arguments)
{
    struct command commands[LENGTH(verbs) + 2] = {
        [LENGTH(verbs)] = {"gen-doc", "Print the help of all these, as Markdown", .run = gen_doc}};
    for (size_t i = 0; i < LENGTH(verbs); i++)
        commands[i] = (struct command){.name = verbs[i].name, .summary = verbs[i].brief};
    const struct menu menu = {
        "geminga tokens",
        "Makes and checks keys and tokens, as `pulsar tokens` does",
        "  geminga tokens create-secret-key --output secret.key\n"
        "  geminga tokens create --secret-key secret.key --subject admin\n",
        .commands = commands,
    };
    int exit_code;
    const struct command *command = menu_choose(&menu, arguments, &exit_code);
    if (!command)
        return exit_code;
    return command->run ? command->run(arguments + 1)
                        : run(&verbs[command - commands], arguments + 1);
}
