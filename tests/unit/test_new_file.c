#include "config/file.h"
#include "support/unit.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each test runs in a directory of its own, and fails if it leaves anything but "file" there. */
static char directory[16];

static int enter_directory(void **state)
{
    (void)state;
    strcpy(directory, "files.XXXXXX");
    return mkdtemp(directory) != NULL ? chdir(directory) : -1;
}

static int leave_directory(void **state)
{
    (void)state;
    (void)unlink("file");
    return chdir("..") == 0 ? rmdir(directory) : -1;
}

static void assert_contents(struct span expected)
{
    struct error err;
    struct buffer contents = {0};
    assert_ok(file_read("file", &contents, &err), &err);
    assert_span_equal(buffer_span(&contents), expected);
    buffer_free(&contents);
}

static bool write_file(struct span contents, bool overwrite, struct error *err)
{
    struct new_file file = {0};
    return new_file_prepare(&file, "file", contents, overwrite, err) &&
           new_file_publish(&file, err);
}

TEST(a_file_is_private_and_overwritten_only_on_request)
{
    struct error err;
    struct stat status;
    assert_ok(write_file(BYTES("old"), false, &err), &err);
    assert_int_equal(stat("file", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_refused(write_file(BYTES("new"), false, &err), &err, ERROR_FILE, "--force");
    assert_contents(BYTES("old"));
    assert_ok(write_file(BYTES("new"), true, &err), &err);
    assert_contents(BYTES("new"));
    assert_refused(new_file_check(".", true, &err), &err, ERROR_FILE, "not a regular file");
}

TEST(a_name_taken_meanwhile_is_kept)
{
    struct error err;
    struct new_file slow = {0};
    assert_ok(new_file_prepare(&slow, "file", BYTES("slow"), false, &err), &err);
    assert_ok(write_file(BYTES("fast"), false, &err), &err);
    assert_refused(new_file_publish(&slow, &err), &err, ERROR_FILE, "--force");
    new_file_discard(&slow);
    assert_contents(BYTES("fast"));
}

TEST(a_write_without_room_loses_nothing)
{
    struct error err;
    struct rlimit usual;
    assert_ok(write_file(BYTES("old"), false, &err), &err);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}), 0);
    bool written = write_file(BYTES("too long"), true, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_refused(written, &err, ERROR_FILE, "free some space");
    assert_contents(BYTES("old"));
}

TEST(reading_is_bounded_and_names_the_path)
{
    struct error err;
    struct buffer contents = {0};
    assert_refused(file_read("file", &contents, &err), &err, ERROR_FILE, "cannot open file");
    assert_refused(file_read(".", &contents, &err), &err, ERROR_FILE, "cannot read .");
    assert_ok(write_file(NO_BYTES, false, &err), &err);
    for (off_t excess = 0; excess <= 1; excess++) {
        assert_int_equal(truncate("file", (off_t)FILE_MAX + excess), 0);
        assert_int_equal(file_read("file", &contents, &err), excess == 0);
        buffer_free(&contents);
    }
    assert_refused(false, &err, ERROR_MALFORMED, "larger than 1 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_file_is_private_and_overwritten_only_on_request,
                                        enter_directory, leave_directory),
        cmocka_unit_test_setup_teardown(a_name_taken_meanwhile_is_kept, enter_directory,
                                        leave_directory),
        cmocka_unit_test_setup_teardown(a_write_without_room_loses_nothing, enter_directory,
                                        leave_directory),
        cmocka_unit_test_setup_teardown(reading_is_bounded_and_names_the_path, enter_directory,
                                        leave_directory),
    };
    return RUN_TESTS(tests);
}
