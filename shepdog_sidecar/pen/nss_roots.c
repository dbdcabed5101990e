/* A stand-in for libnssckbi.so, the PKCS #11 module in which NSS keeps its roots.
 *
 * It is a read-only token that knows nothing of certificates: pen/nss_roots.py writes the objects into
 * `table`, in the built file. It calls no C library, so one build loads under glibc and musl alike.
 */
typedef unsigned long word;
typedef unsigned char byte;

enum { OK, CANT_LOCK = 0xA, TYPE_INVALID = 0x12, NOT_SUPPORTED = 0x54, TOO_SMALL = 0x150 };
enum { TOKEN_PRESENT = 1, WRITE_PROTECTED = 2, SERIAL_SESSION = 4, TOKEN_INITIALIZED = 0x400 };
#define TABLE_BYTES (512 * 1024)
#define MAX_FOUND 4096

struct asked { word type; byte *value; word size; };
/* An object is a run of these, ended by one whose `next` is 0. An object with no others ends the table. */
struct held { word next, type, size; byte value[]; };

/* Not static or const, or the compiler would take its content as known. */
__attribute__((visibility("hidden"), aligned(8))) byte table[TABLE_BYTES] = "shepdog-nss-table";
static word found[MAX_FOUND], found_count, found_next;

/* An object's handle is its place in the table, plus one. */
static struct held *at(word handle) { return (struct held *)(table + handle - 1); }

static struct held *attribute(word object, word type) {
    for (; object <= TABLE_BYTES - sizeof(struct held) && at(object)->next; object += at(object)->next)
        if (at(object)->type == type) return at(object);
    return 0;
}

static void pad(byte *field, word size, const char *text) {
    while (size--) *field++ = *text ? *text++ : ' ';
}

static word ok(void) { return OK; }
static word not_supported(void) { return NOT_SUPPORTED; }
/* Told this, NSS starts again with no arguments and makes one call at a time. */
static word initialize(void *arguments) { return arguments ? CANT_LOCK : OK; }

static word get_info(void *out) {
    struct { byte version[2], maker[32]; word flags; byte name[32], release[2]; } *info = out;
    info->version[0] = 2, info->version[1] = 20, info->flags = info->release[0] = info->release[1] = 0;
    pad(info->maker, 32, "shepdog-sidecar");
    pad(info->name, 32, "Roots");
    return OK;
}

static word get_slot_list(byte present, word *slots, word *count) {
    if (slots && !*count) return *count = 1, TOO_SMALL;
    if (slots) *slots = 1;
    return *count = 1, OK;
}

static word get_slot_info(word slot, void *out) {
    struct { byte names[96]; word flags; byte versions[4]; } *info = out;
    pad(info->names, 96, "shepdog-sidecar");
    pad(info->versions, 4, "\1\1\1\1");
    info->flags = TOKEN_PRESENT;
    return OK;
}

static word get_token_info(word slot, void *out) {
    struct { byte names[96]; word flags, limits[10]; byte versions[4], time[16]; } *info = out;
    pad(info->names, 96, "shepdog-sidecar");
    for (int each = 0; each < 10; each++) info->limits[each] = 0;
    pad(info->versions, 4, "\1\1\1\1");
    pad(info->time, 16, "");
    info->flags = WRITE_PROTECTED | TOKEN_INITIALIZED;
    return OK;
}

static word get_mechanism_list(word slot, word *mechanisms, word *count) { return *count = 0, OK; }

static word open_session(word slot, word flags, void *program, void *notify, word *session) {
    return *session = 1, OK;
}

static word get_session_info(word session, word *info) {
    info[0] = 1, info[1] = 0, info[2] = SERIAL_SESSION, info[3] = 0;
    return OK;
}

static word get_attribute_value(word session, word object, struct asked *asked, word count) {
    word result = OK;
    for (; count--; asked++) {
        struct held *held = object ? attribute(object, asked->type) : 0;
        if (!held || (asked->value && asked->size < held->size)) {
            asked->size = -1, result = held ? TOO_SMALL : TYPE_INVALID;
            continue;
        }
        for (word each = 0; asked->value && each < held->size; each++) asked->value[each] = held->value[each];
        asked->size = held->size;
    }
    return result;
}

static int fits(word object, struct asked *asked, word count) {
    for (; count--; asked++) {
        struct held *held = attribute(object, asked->type);
        if (!held || held->size != asked->size) return 0;
        for (word each = 0; each < held->size; each++)
            if (held->value[each] != asked->value[each]) return 0;
    }
    return 1;
}

static word find_objects_init(word session, struct asked *asked, word count) {
    found_count = found_next = 0;
    for (word object = 1; at(object)->next && found_count < MAX_FOUND; object += sizeof(struct held)) {
        if (fits(object, asked, count)) found[found_count++] = object;
        while (at(object)->next) object += at(object)->next;
    }
    return OK;
}

static word find_objects(word session, word *objects, word room, word *count) {
    for (*count = 0; *count < room && found_next < found_count;) objects[(*count)++] = found[found_next++];
    return OK;
}

/* By their places in the standard's list. Those that only close or finish have nothing to do. */
static struct { byte version[2]; void *functions[68]; } list = {{2, 20}, {
    [0 ... 67] = not_supported, [0] = initialize, [1] = ok, [2] = get_info, [4] = get_slot_list,
    [5] = get_slot_info, [6] = get_token_info, [7] = get_mechanism_list, [12] = open_session, [13] = ok,
    [14] = ok, [15] = get_session_info, [24] = get_attribute_value, [26] = find_objects_init,
    [27] = find_objects, [28] = ok,
}};

word C_GetFunctionList(void **out) { return *out = &list, OK; }
