#include "cli/common/command.h"

#include "base/version.h"

bool names_include(const char *names, const char *word)
{
    for (size_t size; *names; names += size + (names[size] == ' ')) {
        size = strcspn(names, " ");
        if (size == strlen(word) && memcmp(names, word, size) == 0)
            return true;
    }
    return false;
}

struct short_text names_first(const char *names)
{
    return text_short("%.*s", (int)strcspn(names, " "), names);
}

int print_version(char **arguments)
{
    if (options_ask_for_help(arguments))
        puts("Usage: geminga version\n\nPrints the version, and that of the Pulsar it stands in "
             "for.\n\n  geminga version");
    else
        puts("geminga " GEMINGA_VERSION " (Pulsar " PULSAR_VERSION " protocol and API)");
    return EXIT_SUCCESS;
}

static void print_menu(const struct menu *menu, FILE *out)
{
    fprintf(out, "Usage: %s COMMAND [OPTIONS]\n\n%s. Each command explains itself with --help.\n\n",
            menu->path, menu->summary);
    fprintf(out, "%s\nCommands:\n", menu->examples);
    int width = 0;
    for (const struct command *command = menu->commands; command->name; command++)
        width = (int)max(width, command->summary ? strcspn(command->name, " ") : 0);
    for (const struct command *command = menu->commands; command->name; command++)
        if (command->summary)
            fprintf(out, "  %-*s  %s\n", width, names_first(command->name).text, command->summary);
    if (menu->options) {
        fputs("\nOptions:\n", out);
        options_print_help(menu->options, out);
    }
}

/* Suggests commands that the word may be a slip for or, failing those, that contain it. */
static void complain(const struct menu *menu, const char *word)
{
    VEC(char *) meant = {0};
    for (int pass = 0; pass < 2 && meant.count == 0; pass++)
        for (const struct command *command = menu->commands; command->name; command++) {
            struct short_text name = names_first(command->name);
            if (command->summary && meant.count < 4 &&
                (pass == 0 ? text_resembles(word, name.text) : strcasestr(name.text, word) != NULL))
                vec_push(&meant, text_copy(name.text));
        }
    fprintf(stderr, "%s: there is no command '%s'. ", menu->path, word);
    if (meant.count > 0) {
        SCRATCH_TEXT(names) = text_joined((const char *const *)meant.items, meant.count, " or ");
        fprintf(stderr, "Did you mean %s?\n", names);
    } else {
        fputs("Try --help\n", stderr);
    }
    vec_each(name, &meant)
        free(*name);
    vec_free(&meant);
}

char **skip_options(const struct option *options, char **at)
{
    for (struct arguments arguments = {.rest = at}; options && arguments_next(&arguments);
         at = arguments.rest) {
        const struct option *option = option_find(options, arguments.flag.text);
        if (!option)
            break;
        arguments_take_value(&arguments, option->type == OPTION_BOOL, &(const char *){0},
                             &(struct error){0});
    }
    return at;
}

/* `help topics list` becomes `topics list --help`. */
static void turn_help_into_flag(char **at)
{
    if (!*at || !text_equal(*at, "help"))
        return;
    for (; at[1] && *at[1] != '-'; at++)
        at[0] = at[1];
    *at = "--help";
}

const struct command *menu_choose(const struct menu *menu, char **arguments, int *exit_code)
{
    char **at = skip_options(menu->options, arguments);
    turn_help_into_flag(at);
    char *word = *at;
    *exit_code = EXIT_SUCCESS;
    if (word && names_include("--version -v", word)) {
        print_version(at);
        return NULL;
    }
    if (word && names_include("--help -h", word)) {
        print_menu(menu, stdout);
        return NULL;
    }
    for (const struct command *command = menu->commands; word && command->name; command++)
        if (names_include(command->name, word)) {
            memmove(arguments + 1, arguments, (at - arguments) * sizeof(*at));
            arguments[0] = word;
            return command;
        }
    if (word)
        complain(menu, word);
    else
        print_menu(menu, stderr);
    *exit_code = EXIT_USAGE;
    return NULL;
}

int menu_run(const struct menu *menu, char **arguments)
{
    int exit_code;
    const struct command *command = menu_choose(menu, arguments, &exit_code);
    if (!command)
        return exit_code;
    return command->run ? command->run(arguments + 1) : menu_run(command->menu, arguments + 1);
}

bool command_parse(const char *usage, const struct option *flags, void *values, char **arguments,
                   struct texts *operands, int *exit_code)
{
    struct error error;
    *exit_code = EXIT_SUCCESS;
    if (options_ask_for_help(arguments)) {
        printf("%s%s", usage, flags->name ? "\nOptions:\n" : "");
        options_print_help(flags, stdout);
        return false;
    }
    if (options_parse_arguments(flags, values, arguments, operands, &error) == OK)
        return true;
    const char *path = text_after(usage, "Usage: ");
    int size = (int)strspn(path, "abcdefghijklmnopqrstuvwxyz- ");
    fprintf(stderr, "%.*s: %s\n", size - (path[size - 1] == ' '), path, error.message);
    *exit_code = EXIT_USAGE;
    return false;
}

int command_fail(const char *path, const struct error *error)
{
    fflush(stdout);
    struct error shown = *error;
    text_defuse(shown.message);
    fprintf(stderr, "%s: %s\n", path, shown.message);
    return error->code == ERR_BAD_REQUEST ? EXIT_USAGE : EXIT_FAILURE;
}
