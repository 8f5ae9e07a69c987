add_executable(print-filter print_filter.c)
target_link_libraries(print-filter PRIVATE hermes_auxd)
target_link_options(print-filter PRIVATE LINKER:--wrap=seccomp_load)

# All that scripts/test-arm64 runs.
add_custom_target(emulated-tests)
add_dependencies(emulated-tests hermes hermes-auxd hermes-dealer print-filter ${unit_programs})
