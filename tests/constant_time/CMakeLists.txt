# Valgrind cannot run a program that has sanitizers.
if(HERMES_SANITIZE)
    return()
endif()
find_program(VALGRIND valgrind)
if(NOT VALGRIND)
    message(WARNING "valgrind is missing, so nothing tests for constant time")
    return()
endif()

# The crypto layer once more, with the same flags, but with DECLASSIFY switched on.
file(GLOB_RECURSE crypto_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/crypto/*.c)
list(FILTER crypto_sources EXCLUDE REGEX "/avx512(_ifma)?\\.c$")
add_executable(constant-time secret_paths.c avx512.c avx512_ifma.c ${crypto_sources})
target_compile_definitions(constant-time PRIVATE HERMES_CONSTANT_TIME_TEST)
target_compile_options(constant-time PRIVATE -gdwarf-4 -Wno-psabi)
target_link_libraries(constant-time PRIVATE unit_support)
target_link_options(constant-time PRIVATE
                    LINKER:--wrap=random_bytes,--wrap=modexp_choose,--wrap=EVP_PKEY_get_params
                    LINKER:--wrap=EVP_PKEY_get_raw_private_key)

set(check ${VALGRIND} --quiet --error-exitcode=1 --error-limit=no --num-callers=30 --leak-check=no
          --suppressions=${CMAKE_CURRENT_SOURCE_DIR}/libraries.supp $<TARGET_FILE:constant-time>)
add_test(NAME constant_time COMMAND ${check})
add_test(NAME constant_time.control COMMAND ${check} control)
set_tests_properties(constant_time constant_time.control PROPERTIES LABELS unit TIMEOUT 600)
set_tests_properties(constant_time.control PROPERTIES PASS_REGULAR_EXPRESSION
    "uninitialised value of size [48]\n[^\n]*: leak .*Conditional jump.*: BN_mod_exp_mont ")
