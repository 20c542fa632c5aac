#include "cli/common/manual.h"

#include "base/text.h"
#include "base/version.h"
#include "cli/common/command.h"

#include <libgen.h>

#define DEEPEST 8

/* A command's help, cut into the parts that command.h describes. */
struct help {
    char *text;
    struct texts commands;
    char *options; /* within `text` */
};

/* Captures a command's help, which the caller frees. glibc lets a program assign to stdout. */
static struct help help_of(program_fn *program, char *const *words, size_t count)
{
    char *arguments[DEEPEST + 2] = {0};
    INVARIANT(count <= DEEPEST);
    memcpy(arguments, words, count * sizeof(*words));
    arguments[count] = "--help";

    struct help help = {0};
    size_t size;
    FILE *real = stdout;
    stdout = text_open(&help.text, &size);
    program(arguments);
    fclose(stdout);
    stdout = real;

    const char *line = strstr(help.text, "\nCommands:\n");
    while (line && text_after(line = strchr(line + 1, '\n'), "\n  "))
        vec_push(&help.commands.list, text_format("%.*s", (int)strcspn(line + 3, " "), line + 3));
    help.options = strstr(help.text, "\nOptions:\n");
    if (help.options) {
        *help.options = '\0';
        help.options += strlen("\nOptions:\n");
    }
    return help;
}

static void help_free(struct help *help)
{
    free(help->text);
    texts_free(&help->commands);
}

/* The man page */

static void print_roff(const char *before, const char *text, const char *after)
{
    printf("%s\\&", before);
    for (; *text; text++)
        printf(*text == '\\'   ? "\\e"
               : *text == '-'  ? "\\-"
               : *text == '\'' ? "\\(aq"
               : *text == '`'  ? "\\(ga"
                               : "%c",
               *text);
    printf("%s\n", after);
}

static void print_description(char *rest)
{
    for (char *line; (line = strsep(&rest, "\n")) && !text_equal(line, "Commands:");)
        if (text_after(line, "Usage: "))
            print_roff("\\fB", text_after(line, "Usage: "), "\\fR\n.sp");
        else if (*line == ' ')
            print_roff(".EX\n", line, "\n.EE");
        else if (*line)
            print_roff("", line,
                       text_after(line, "Request: ") || line[strlen(line) - 1] == '.' ? "\n.br"
                                                                                      : "");
}

static void print_options(char *rest)
{
    for (char *line; (line = strsep(&rest, "\n"));)
        if (text_after(line, "  -"))
            print_roff(".TP\n\\fB", line + 2, "\\fR");
        else if (*line)
            print_roff("", text_trim(line), "");
}

/* Options that a menu shares with the one above it are given once. */
static void print_section(program_fn *program, char **words, size_t count, const char *inherited)
{
    struct help help = help_of(program, words, count);
    fputs(count == 0 ? ".SH DESCRIPTION" : count == 1 ? ".SH \"geminga" : ".SS \"geminga", stdout);
    for (size_t i = 0; i < count; i++)
        printf(" %s", words[i]);
    puts(count == 0 ? "" : "\"");
    SCRATCH_TEXT(options) = text_copy(help.options ? help.options : "");
    print_description(help.text);
    if (!text_equal(options, inherited))
        print_options(help.options);
    vec_each(command, &help.commands.list) {
        words[count] = *command;
        print_section(program, words, count + 1, options);
    }
    help_free(&help);
}

int manual_print(program_fn *program, char **arguments)
{
    int exit_code;
    if (!command_parse(
            "Usage: geminga manual\n\nPrints the man page.\n\n  geminga manual | man -l -\n",
            &(struct option){0}, NULL, arguments, NULL, &exit_code))
        return exit_code;
    puts(".TH GEMINGA 1 \"\" \"Geminga " GEMINGA_VERSION "\" \"User Commands\"\n.ad l\n.nh\n"
         ".SH NAME\ngeminga \\- a single-node broker for Apache Pulsar's clients");
    print_section(program, (char * [DEEPEST + 1]){0}, 0, "");
    puts(".SH ENVIRONMENT\n"
         ".TP\n.B PULSAR_HOME\nThe folder of conf/ and data/, for admin, client, standalone and "
         "broker.\n"
         ".TP\n.B PULSAR_CLIENT_CONF, PULSAR_STANDALONE_CONF, PULSAR_BROKER_CONF\n"
         "Files to use in place of those in conf/.\n"
         ".SH \"EXIT STATUS\"\n0 for success, 2 for a command line that makes no sense, and 1 for "
         "any "
         "other failure.");
    return EXIT_SUCCESS;
}

/* Completion */

static const char bash_script[] =
    "_geminga() {\n"
    "    local IFS=$'\\n'\n"
    "    COMPREPLY=($(geminga completion words \"${COMP_WORDS[@]:0:COMP_CWORD+1}\" 2>/dev/null))\n"
    "}\n"
    "complete -o default -F _geminga geminga pulsar pulsar-admin pulsar-client pulsar-perf\n";

static const char zsh_script[] =
    "#compdef geminga pulsar pulsar-admin pulsar-client pulsar-perf\n"
    "_geminga() {\n"
    "    local -a found\n"
    "    found=(${(f)\"$(geminga completion words \"${(@)words[1,CURRENT]}\" 2>/dev/null)\"})\n"
    "    if (( $#found )); then compadd -- $found; else _files; fi\n"
    "}\n"
    "if [[ $funcstack[1] == _geminga ]]; then\n"
    "    _geminga \"$@\"\n"
    "else\n"
    "    compdef _geminga geminga pulsar pulsar-admin pulsar-client pulsar-perf\n"
    "fi\n";

static void offer_flags(char *rest, const char *start)
{
    for (char *line; (line = strsep(&rest, "\n"));)
        for (char *name, *names = text_after(line, "  -") ? line : NULL;
             (name = strsep(&names, ", "));)
            if (text_after(name, start))
                puts(name);
}

/* `line` is the program's name, the words so far and the start of the next. Only words that help
 * lists as commands are followed, so nothing that was typed is ever run. */
static void offer_words(program_fn *program, char **line)
{
    char *words[DEEPEST] = {0};
    size_t count = 0;
    const char *tool = text_after(basename(*line++), "pulsar-");
    if (tool && names_include("admin client perf", tool))
        words[count++] = (char *)tool;
    struct help help = help_of(program, words, count);
    for (; line[1]; line++) {
        bool is_command = false;
        vec_each(command, &help.commands.list)
            is_command |= text_equal(*command, *line);
        if (is_command) {
            words[count++] = *line;
            help_free(&help);
            help = help_of(program, words, count);
        }
    }
    if (**line == '-')
        offer_flags(help.options, *line);
    vec_each(command, &help.commands.list)
        if (text_after(*command, *line))
            puts(*command);
    help_free(&help);
}

int completion_print(program_fn *program, char **arguments)
{
    const char *word = arguments[0] ? arguments[0] : "";
    if (text_equal(word, "words") && arguments[1] && arguments[2]) {
        offer_words(program, arguments + 1);
    } else if (options_ask_for_help(arguments)) {
        puts("Usage: geminga completion bash|zsh\n\n"
             "Prints the script that completes commands and flags in that shell.\n\n"
             "  source <(geminga completion bash)");
    } else if (names_include("bash zsh", word)) {
        fputs(text_equal(word, "bash") ? bash_script : zsh_script, stdout);
    } else {
        fputs("geminga completion: Give bash or zsh\n", stderr);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}
