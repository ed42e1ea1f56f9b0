#include "profile/native/command_line.h"

#include "base/memory.h"

#include <string.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define SPACE " \t\r\n"
#define WORD_CHARACTERS LOWER UPPER DIGITS "_-."

constexpr size_t MAX_NAME_LENGTH = 63;
constexpr size_t MIN_PREFIXED_TOKEN_LENGTH = 16;
constexpr size_t MIN_RANDOM_TOKEN_LENGTH = 32;

// Each list has a space after every item.
static const char secret_substrings[] = "password passwd passphrase secret credential apikey ";
static const char secret_suffixes[] = "token accesskey privatekey authkey accountkey ";
static const char secret_last_words[] = "key pass pwd pw auth authorization cookie sig signature pat jwt creds bearer ";
static const char public_last_words[] = "file path dir directory stdin ";
static const char token_prefixes[] = "ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- hf_ sk- sk_live_ xoxb- xoxp- AKIA "
                                     "ASIA AIza ya29. eyJ pypi- npm_ nvapi- hvs. ";
static const char password_option_programs[] = "mysql mysqldump mysqladmin mariadb sshpass login 7z 7za unrar mongo "
                                               "mongosh ipmitool zip unzip redis-cli ";

struct redactor {
    char *line;
    size_t length, capacity;
    char quote;               // the open quotation mark in the current argument, or 0
    bool expects_secret;      // the previous word was an option such as --password
    bool expects_user;        // the previous word was -u or --user
    const char *short_option; // letters of the program's options that take a password, or null
};

static void append_text(struct redactor *redactor, const char *text, size_t length)
{
    length = MIN(length, redactor->capacity - 1 - redactor->length);
    memcpy(redactor->line + redactor->length, text, length);
    redactor->length += length;
}

enum match_mode : int { MATCH_EQUAL, MATCH_PREFIX, MATCH_SUFFIX, MATCH_SUBSTRING };

static bool matches_list(const char *text, size_t length, const char *list, enum match_mode mode)
{
    for (size_t size; *list; list += size + 1) {
        size = strcspn(list, " ");
        if (size > length || (mode == MATCH_EQUAL && size != length))
            continue;
        for (size_t i = mode == MATCH_SUFFIX ? length - size : 0; i <= (mode == MATCH_PREFIX ? 0 : length - size); i++)
            if (text[i] == *list && !memcmp(text + i, list, size))
                return true;
    }
    return false;
}

static bool is_upper(char character)
{
    return character >= 'A' && character <= 'Z';
}

// Decides mostly by the last word, so that --api-key and hfToken match, but --max-tokens and --key-file do not.
static bool is_secret_name(const char *name, size_t length)
{
    char lower[MAX_NAME_LENGTH];
    size_t size = MIN(length, sizeof lower), last_word = 0;
    name += length - size;
    for (size_t i = 0; i < size; i++) {
        lower[i] = (char)(is_upper(name[i]) ? name[i] - 'A' + 'a' : name[i]);
        if (i && (strchr("_-.", name[i - 1]) || (is_upper(name[i]) && !is_upper(name[i - 1]))))
            last_word = i;
    }
    return !matches_list(name, size, "PWD ", MATCH_EQUAL) &&
           !matches_list(lower + last_word, size - last_word, public_last_words, MATCH_EQUAL) &&
           (matches_list(lower + last_word, size - last_word, secret_last_words, MATCH_EQUAL) ||
            matches_list(lower, size, secret_suffixes, MATCH_SUFFIX) ||
            matches_list(lower, size, secret_substrings, MATCH_SUBSTRING));
}

// A well-known prefix, or a long mixture of digits and both cases.
static bool is_token(const char *word, size_t length)
{
    if (length < MIN_PREFIXED_TOKEN_LENGTH)
        return false;
    bool is_mixed = strcspn(word, UPPER) < length && strcspn(word, LOWER) < length && strcspn(word, DIGITS) < length;
    if (is_mixed && length >= MIN_RANDOM_TOKEN_LENGTH && strspn(word, LOWER UPPER DIGITS) == length)
        return true;
    // Names such as hf_dataset_cache_dir have only short runs of alphanumeric characters.
    size_t longest_run = 0;
    for (size_t i = 0, run = 0; i < length; i++) {
        run = strchr("_-.", word[i]) ? 0 : run + 1;
        longest_run = MAX(longest_run, run);
    }
    return (is_mixed || longest_run >= MIN_PREFIXED_TOKEN_LENGTH) &&
           matches_list(word, length, token_prefixes, MATCH_PREFIX);
}

static const char *redact_until(struct redactor *redactor, const char *end)
{
    append_text(redactor, "***", strlen("***"));
    return end;
}

// Redacts the value at `text`, which ends at its closing quotation mark or at one of `delimiters`.
static const char *redact_value(struct redactor *redactor, const char *text, const char *delimiters)
{
    const char *end = text;
    for (char quote = 0; *end && (quote || (*end != redactor->quote && !strchr(delimiters, *end))); end++) {
        if (*end == '\\' && end[1])
            end++;
        else if (*end == quote)
            quote = 0;
        else if (!quote && strchr("'\"", *end))
            quote = *end;
    }
    return end > text ? redact_until(redactor, end) : end;
}

// `text` follows "://". The user name is redacted too, since it is often a token.
static const char *redact_url_credentials(struct redactor *redactor, const char *text)
{
    size_t length = strcspn(text, SPACE), authority_length = strcspn(text, "/" SPACE);
    const char *at = memrchr(text, '@', authority_length), *colon = memchr(text, ':', authority_length);
    if (!at && colon && colon + 1 + strspn(colon + 1, DIGITS) < text + authority_length) // a password with a slash
        at = memrchr(text, '@', length);
    return at ? redact_until(redactor, at) : text;
}

// Handles NAME=VALUE, NAME: VALUE and "NAME": VALUE. `end` follows the secret name.
static const char *redact_assignment(struct redactor *redactor, const char *end, bool starts_argument)
{
    const char *separator = end + strspn(end, "\\\"']");
    separator += strspn(separator, " ");
    if (*separator != '=' && *separator != ':')
        return end;
    const char *value = separator + 1 + (*separator == ':' || separator > end ? strspn(separator + 1, " ") : 0);
    append_text(redactor, end, value - end);
    if (*end == redactor->quote)
        redactor->quote = 0;
    // A whole argument's value and an HTTP header's may contain spaces.
    return redact_value(redactor, value, starts_argument ? "" : *end == ':' ? "\n" : "&;|" SPACE);
}

static const char *copy_word(struct redactor *redactor, const char *word, size_t length, bool starts_argument)
{
    const char *end = word + length;
    bool is_separate = !*end || strchr(SPACE, *end), is_option = *word == '-';
    if (matches_list(word, length, "-----BEGIN ", MATCH_EQUAL))
        return redact_until(redactor, strchr(word, '\0'));
    if (is_token(word, length))
        return redact_until(redactor, word + strspn(word, WORD_CHARACTERS "+="));
    if (is_option && length >= 2 && redactor->short_option && strchr(redactor->short_option, word[1])) {
        append_text(redactor, word, 2);
        redactor->expects_secret = length == 2 && is_separate;
        return redact_value(redactor, word + 2, starts_argument ? "" : SPACE);
    }
    append_text(redactor, word, length);
    if (matches_list(word, length, password_option_programs, MATCH_EQUAL))
        redactor->short_option = *word == 'r' ? "a" : "pP";
    redactor->expects_user = matches_list(word, length, "-u -U --user --proxy-user login ", MATCH_EQUAL);
    if (!is_secret_name(word, length))
        return end;
    const char *next = redact_assignment(redactor, end, starts_argument);
    redactor->expects_secret = next == end && is_separate &&
                               (is_option || matches_list(word, length, "Bearer password ", MATCH_EQUAL) ||
                                matches_list(word, length, "_key _token _password ", MATCH_SUFFIX));
    return next;
}

// USER:PASSWORD after -u, or the key in "wandb login KEY".
static bool is_user_credential(const char *text)
{
    size_t length = strspn(text, WORD_CHARACTERS "@%\\");
    return (text[length] == ':' && text[length + 1] != '/') || strspn(text, DIGITS "abcdef") >= MIN_RANDOM_TOKEN_LENGTH;
}

static void copy_argument(struct redactor *redactor, const char *argument)
{
    redactor->quote = 0;
    for (const char *text = argument; *text && redactor->length + 1 < redactor->capacity;) {
        size_t word_length = strspn(text, WORD_CHARACTERS);
        bool is_secret = false;
        if (!strchr(SPACE, *text) && (redactor->expects_secret || redactor->expects_user)) {
            is_secret = redactor->expects_secret ? strncmp(text, "--", 2) != 0
                                                 : is_user_credential(text + strspn(text, "'\"=")) && *text != '-';
            redactor->expects_secret = redactor->expects_user = false;
        }
        if (is_secret) {
            text = redact_value(redactor, text, text == argument ? "" : SPACE);
        } else if (word_length) {
            text = copy_word(redactor, text, word_length, text == argument);
        } else if (!strncmp(text, "://", strlen("://"))) {
            append_text(redactor, text, strlen("://"));
            text = redact_url_credentials(redactor, text + strlen("://"));
        } else {
            if (*text == redactor->quote)
                redactor->quote = 0;
            else if (!redactor->quote && strchr("'\"", *text))
                redactor->quote = *text;
            append_text(redactor, text++, 1);
        }
    }
}

size_t command_line_format_redacted(char *line, size_t capacity, char *const *argv)
{
    struct redactor redactor = {line, .capacity = capacity};
    for (char *const *argument = argv; argument && *argument && redactor.length + 1 < capacity; argument++) {
        if (argument != argv)
            append_text(&redactor, " ", 1);
        copy_argument(&redactor, *argument);
    }
    line[redactor.length] = '\0';
    return redactor.length;
}
