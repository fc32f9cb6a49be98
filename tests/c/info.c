/* Info objects, hints and names.
 * ranks: 1
 * setups: first */
#include "check.h"

static int has(MPI_Info info, const char *key, const char *expected) {
    char value[MPI_MAX_INFO_VAL + 1];
    int room = sizeof value, found;
    MPI_Info_get_string(info, key, &room, value, &found);
    return found && !strcmp(value, expected) && room == (int)strlen(expected) + 1;
}

static void objects(void) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY + 1] = "untouched";
    int keys, found, room = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, "b", "old");
    MPI_Info_set(info, "a", "first");
    MPI_Info_set(info, "b", "second");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "b");
    CHECK(has(copy, "b", "second") && has(info, "a", "first") && !has(info, "b", "second"));
    MPI_Info_get_nkeys(copy, &keys);
    CHECK_EQ(keys, 2);

    MPI_Info_get_string(info, "a", &room, text, &found);
    CHECK(found && room == 6 && !strcmp(text, "untouched"));
    room = 3;
    MPI_Info_get_string(info, "a", &room, text, &found);
    CHECK(room == 6 && !strcmp(text, "fi"));
    MPI_Info_get(info, "a", 3, text, &found);
    CHECK(!strcmp(text, "fir"));
    MPI_Info_get_valuelen(info, "a", &room, &found);
    CHECK_EQ(room, 5);
    MPI_Info_get_nthkey(copy, 0, text);
    CHECK(!strcmp(text, "b"));
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
    CHECK(info == MPI_INFO_NULL);
}

static void hints(void) {
    MPI_Info given, used;
    MPI_Info_create(&given);
    MPI_Info_set(given, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(given, "unheard_of", "true");
    MPI_Comm_set_info(MPI_COMM_SELF, given);
    MPI_Comm_get_info(MPI_COMM_SELF, &used);
    CHECK(has(used, "mpi_assert_no_any_tag", "true") && has(used, "mpi_assert_no_any_source", "false"));
    CHECK(!has(used, "unheard_of", "true"));
    MPI_Info_free(&given);
    MPI_Info_free(&used);
    CHECK(has(MPI_INFO_ENV, "maxprocs", "1"));
}

static void names(void) {
    char name[MPI_MAX_OBJECT_NAME], huge[2 * MPI_MAX_OBJECT_NAME] = {0};
    int length;
    MPI_Comm_get_name(WORLD, name, &length);
    CHECK(!strcmp(name, "MPI_COMM_WORLD") && length == 14);
    MPI_Type_get_name(MPI_DOUBLE_INT, name, &length);
    CHECK(!strcmp(name, "MPI_DOUBLE_INT"));
    MPI_Comm_set_name(WORLD, memset(huge, 'x', sizeof huge - 1));
    MPI_Comm_get_name(WORLD, name, &length);
    CHECK(length == MPI_MAX_OBJECT_NAME - 1 && strlen(name) == (size_t)length);
}

int main(void) {
    objects();
    start();
    hints();
    names();
    finish();
    objects();
    return 0;
}
