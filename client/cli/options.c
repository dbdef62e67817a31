#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/paths.h"
#include "cli/show.h"
#include "common/nearest.h"

static const char help[] =
    "Usage: pinpix process FILE... -o OUT [--PARAMETER VALUE]...\n"
    "       pinpix info FILE...\n"
    "       pinpix status\n"
    "       pinpix bench FILE... [--PARAMETER VALUE]...\n"
    "Resize and convert images with a pinpix server.\n\n"
    "  --server URL|unix:PATH  $PINPIX_SERVER, or http://127.0.0.1:8080\n"
    "  --token-file PATH       holds the bearer token ($PINPIX_TOKEN_FILE)\n"
    "  --ca-file PATH          the authorities to trust for https\n"
    "  --timeout SECONDS       for each request; 0 is no limit (120)\n"
    "  --retries N             after busy (5; for bench, 0)\n"
    "  --json                  print a line of JSON for each file or report\n"
    "  -o, --output OUT        process: a file, whose extension gives the format, or a folder\n"
    "  --skip-existing         process: leave the results that are already there\n"
    "  --stats                 process: print what each stage cost\n"
    "  -q, --quiet             process: no progress bar, warnings or summary; only failures\n"
    "  -j, --jobs N            process, bench: requests in flight (8, or more for small files)\n"
    "  --seconds S             bench: how long to run (5)\n"
    "  --requests N            bench: how many to send\n"
    "  --version, -h, --help\n\n"
    "A parameter of true or false means true if it has no value.\n"
    "A FILE or OUT of - is standard input or output. Several files, or a folder, go to a folder.\n"
    "Exit status: 0 done, 1 a request failed, 2 wrong usage.\n\n"
    "  pinpix process photo.jpg -o small.webp --width 512\n"
    "  pinpix process photos -o thumbs --width 256 --height 256 --fit cover\n\n"
    "Parameters (see man pinpix):";

static const struct choice commands[] = {{"process", COMMAND_PROCESS},
                                         {"info", COMMAND_INFO},
                                         {"status", COMMAND_STATUS},
                                         {"bench", COMMAND_BENCH},
                                         {NULL, 0}};

enum { PROCESS = 1 << COMMAND_PROCESS, BENCH = 1 << COMMAND_BENCH, ANY = 0xf };

struct flag {
    const char *name, *alias;
    unsigned commands; /* a bit for each command that takes it */
    enum { SWITCH, TEXT, DECIMAL, WHOLE } kind;
    size_t offset; /* of its field in struct options */
    double min, max;
};

#define AT(field) offsetof(struct options, field)

static const struct flag flags[] = {
    {"--server", "", ANY, TEXT, AT(server), 0, 0},
    {"--token-file", "", ANY, TEXT, AT(token_file), 0, 0},
    {"--ca-file", "", ANY, TEXT, AT(ca_file), 0, 0},
    {"--timeout", "", ANY, DECIMAL, AT(timeout), 0, 86400},
    {"--retries", "", ANY, WHOLE, AT(retries), 0, 1e6},
    {"--json", "", ANY, SWITCH, AT(json), 0, 0},
    {"--output", "-o", PROCESS, TEXT, AT(output), 0, 0},
    {"--skip-existing", "", PROCESS, SWITCH, AT(skip_existing), 0, 0},
    {"--stats", "", PROCESS, SWITCH, AT(stats), 0, 0},
    {"--quiet", "-q", PROCESS, SWITCH, AT(quiet), 0, 0},
    {"--jobs", "-j", PROCESS | BENCH, WHOLE, AT(jobs), 1, 1000},
    {"--seconds", "", BENCH, DECIMAL, AT(seconds), 0.001, 86400},
    {"--requests", "", BENCH, WHOLE, AT(requests), 1, 1e9},
};

/* The flag for a parameter, such as "--src-format". The caller frees it. */
static char *flag_for(const char *name)
{
    char *flag = format_text("--%s", name);
    for (char *c = flag; (c = strchr(c, '_'));)
        *c = '-';
    return flag;
}

static _Noreturn void print_help(void)
{
    fputs(help, stdout);
    for (enum param param = 0; param < PARAM_COUNT; param++) {
        char *flag = flag_for(param_name(param));
        printf("%s%s", param % 8 ? " " : "\n  ", flag);
        free(flag);
    }
    putchar('\n');
    exit(EXIT_SUCCESS);
}

static void set_flag(struct options *options, const struct flag *flag, const char *text)
{
    void *field = (char *)options + flag->offset;
    if (flag->kind == TEXT) {
        *(const char **)field = text;
        return;
    }
    char *end;
    const double value = *(double *)field = strtod(text, &end);
    if (end == text || end[strspn(end, " \t\r\n")] || !(value >= flag->min && value <= flag->max) ||
        (flag->kind == WHOLE && value != floor(value)))
        die(EXIT_USAGE, "%s must be a %snumber from %.10g to %.10g, got '%s'", flag->name,
            flag->kind == WHOLE ? "whole " : "", flag->min, flag->max, text);
}

static void set_param(struct options *options, enum param param, const char *text)
{
    struct error err;
    if (!params_set(&options->checked, param_name(param), text, &err))
        die(EXIT_USAGE, "%s", err.message);
    pinpix_set_text(options->params, param_name(param), text);
}

/* Whether the word, up to any '=', is this name. A '_' in the name may be written as '-'. */
static bool matches_option(const char *word, const char *name)
{
    for (; *name; word++, name++)
        if (*word != *name && !(*name == '_' && *word == '-'))
            return false;
    return !*word || *word == '=';
}

/* A negative number is not one, and nor is the - for standard input. */
static bool is_option(const char *word)
{
    return word[0] == '-' && (word[1] == '-' || isalpha((unsigned char)word[1]));
}

/* Returns what follows the '=', or else advances to the next word and returns that. */
static const char *take_value(char ***word)
{
    const char *flag = **word, *equals = strchr(flag, '=');
    const char *value = equals ? equals + 1 : *++*word;
    if (!value || !*value || (!equals && is_option(value)))
        die(EXIT_USAGE, "%s needs a value", flag);
    return value;
}

/*
 * Whether a boolean's flag stands alone, and so means true. The next word is its value unless it is
 * plainly something else, so that a mistyped value is an error.
 */
static bool stands_alone(enum param param, char *const *word)
{
    const char *next = word[1];
    if (param_describe(param)->type != TYPE_BOOLEAN || strchr(*word, '='))
        return false;
    if (!next)
        return true;

    struct params trial;
    struct error ignored;
    params_init(&trial);
    return !params_set(&trial, param_name(param), next, &ignored) &&
           (is_option(next) || path_is_stdio(next) || access(next, F_OK) == 0 ||
            choice_parse(commands, "", next, &(int){0}, &ignored));
}

static _Noreturn void refuse_unknown(const char *option)
{
    char word[64];
    const char *name = option + strspn(option, "-");
    snprintf(word, sizeof word, "%.*s", (int)strcspn(name, "="), name);

    struct nearest nearest = {.word = word};
    for (enum param param = 0; param < PARAM_COUNT; param++)
        nearest_offer(&nearest, param_name(param));
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        nearest_offer(&nearest, flag->name + strlen("--"));
    if (!nearest.name)
        die(EXIT_USAGE, "unknown option '%s'; see pinpix --help", option);

    char *flag = flag_for(nearest.name);
    print_error("unknown option '%s'; did you mean %s?", option, flag);
    free(flag);
    exit(EXIT_USAGE);
}

/* Reads one option with its value. Returns a bit for each command that takes it. */
static unsigned read_option(struct options *options, char ***word)
{
    const char *name = **word;
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        print_help();
    if (strcmp(name, "--version") == 0) {
        printf("pinpix %s\n", pinpix_version());
        exit(EXIT_SUCCESS);
    }
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (flag->kind != SWITCH && *flag->alias && !strncmp(name, flag->alias, 2) && name[2] &&
            name[2] != '=') {
            set_flag(options, flag, name + 2); /* as in -j4 */
            return flag->commands;
        }
        if (!matches_option(name, flag->name) && !matches_option(name, flag->alias))
            continue;
        if (flag->kind != SWITCH)
            set_flag(options, flag, take_value(word));
        else if (strchr(name, '='))
            die(EXIT_USAGE, "%s takes no value", flag->name);
        else
            *((bool *)options + flag->offset) = true;
        return flag->commands;
    }
    for (enum param param = 0; param < PARAM_COUNT; param++) {
        if (name[1] == '-' && matches_option(name + 2, param_name(param))) {
            set_param(options, param, stands_alone(param, *word) ? "true" : take_value(word));
            return PROCESS | BENCH;
        }
    }
    refuse_unknown(name);
}

/* A single result has the format that OUT's extension names. Other extensions need --format. */
static void infer_format(struct options *options)
{
    const char *output = options->output, *extension = path_extension(output);
    if (!*extension || paths_go_to_folder(options->files, options->file_count, output))
        return;
    const enum format named = path_format(output), given = options->checked.format;
    if (!named && path_looks_like_image(output))
        die(EXIT_USAGE, "cannot write %s files: use %s", extension, list_result_extensions().text);
    if (!named && !given)
        die(EXIT_USAGE, "%s names no format: use %s, or give --format", extension,
            list_result_extensions().text);
    if (named && given && named != given)
        die(EXIT_USAGE, "--format %s contradicts %s, whose extension means %s",
            result_format(given)->name, output, result_format(named)->name);
    options->follows_source =
        !given && named == FORMAT_WEBP && !params_has(&options->checked, PARAM_LOSSLESS);
    if (!given)
        set_param(options, PARAM_FORMAT, result_format(named)->name);
}

static void check_command(struct options *options, const char *name)
{
    struct error err;
    if (options->command == COMMAND_STATUS && options->file_count)
        die(EXIT_USAGE, "status takes no file");
    if (options->command != COMMAND_STATUS && !options->file_count)
        die(EXIT_USAGE, "%s needs a file, or - for standard input", name);
    if (options->command == COMMAND_PROCESS) {
        if (!options->output)
            die(EXIT_USAGE, "process needs -o OUT: a file, a folder, or - for standard output");
        if (options->skip_existing && path_is_stdio(options->output))
            die(EXIT_USAGE, "--skip-existing needs a file or a folder as OUT");
        infer_format(options);
    }
    if (!params_finish(&options->checked, &err))
        die(EXIT_USAGE, "%s", err.message);
}

void options_read(struct options *options, int argc, char **argv)
{
    *options = (struct options){.token_file = getenv("PINPIX_TOKEN_FILE"),
                                .timeout = -1,
                                .retries = -1,
                                .jobs = -1,
                                .seconds = -1,
                                .requests = -1,
                                .params = or_die(pinpix_params_new())};
    params_init(&options->checked);

    /* The command may come last, so note for each command an option that it does not take. */
    const char *unsupported[COMMAND_BENCH + 1] = {NULL};
    int operands = 0;
    bool options_ended = false;
    for (char **word = argv + 1; word < argv + argc; word++) {
        const char *text = *word;
        if (options_ended || text[0] != '-' || !text[1]) {
            argv[operands++] = *word;
        } else if (!(options_ended = strcmp(text, "--") == 0)) {
            const unsigned accepted_by = read_option(options, &word);
            for (size_t i = 0; i < COUNT_OF(unsupported); i++)
                unsupported[i] = accepted_by >> i & 1 ? unsupported[i] : text;
        }
    }

    int command;
    struct error err;
    if (!operands)
        die(EXIT_USAGE, "give a command: process, info, status or bench; see pinpix --help");
    if (!choice_parse(commands, "the command", argv[0], &command, &err))
        die(EXIT_USAGE, "%s", err.message);
    if (unsupported[command])
        die(EXIT_USAGE, "%s does not take %s", argv[0], unsupported[command]);
    options->command = command;
    options->files = argv + 1;
    options->file_count = operands - 1;
    check_command(options, argv[0]);
}

/* Returns "" if the file is too long. */
static const char *read_token(const char *path)
{
    static char text[4096];
    FILE *file = fopen(path, "re");
    size_t end = file ? fread(text, 1, sizeof text - 1, file) : 0;
    if (!file || ferror(file))
        die(EXIT_USAGE, "cannot read the token file %s: %s", path, strerror(errno));
    const bool whole = feof(file);
    fclose(file);

    /* Editors may add a byte-order mark and a final newline. */
    while (end && strchr(" \t\r\n", text[end - 1]))
        end--;
    text[end] = '\0';
    const char *token = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    return whole ? token + strspn(token, " \t\r\n") : "";
}

static void set_token(pinpix_client *client, const char *path)
{
    static const char *token; /* kept for further clients, as a pipe can be read only once */
    if (!token)
        token = read_token(path);
    if (!*token || pinpix_client_set_token(client, token))
        die(EXIT_USAGE, "%s must hold one token of printable characters", path);
}

pinpix_client *options_client(const struct options *options)
{
    pinpix_client *client = or_die(pinpix_client_new(options->server));
    if (options->token_file && *options->token_file)
        set_token(client, options->token_file);
    if (pinpix_client_set_ca_file(client, options->ca_file))
        die(EXIT_FAILURE, "%s", pinpix_client_error(client));
    if (options->timeout >= 0)
        pinpix_client_set_timeout_ms(client, (uint32_t)ceil(options->timeout * 1e3));
    /* bench counts busy replies, so by default it does not retry them. */
    if (options->retries >= 0 || options->command == COMMAND_BENCH)
        pinpix_client_set_busy_retries(client, (uint32_t)option_or(options->retries, 0));
    return client;
}
