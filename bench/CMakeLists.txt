add_executable(deal-keys deal_keys.c)
target_link_libraries(deal-keys PRIVATE hermes_dealer)

add_executable(bench-kernels kernels.c load/timing.c)
target_link_libraries(bench-kernels PRIVATE hermes_crypto test_seed)

# It links nothing of Hermes, and reaches hermes.so as any other host does.
add_executable(bench-load load/main.c load/crowd.c load/overload.c load/signer.c load/visitor.c
               load/timing.c)
target_link_libraries(bench-load PRIVATE OpenSSL::SSL Threads::Threads)

add_executable(bench-turns load/turns.c load/signer.c load/timing.c)
target_link_libraries(bench-turns PRIVATE OpenSSL::Crypto Threads::Threads)

add_executable(bench-front-ends load/front_ends.c load/signer.c load/token.c load/timing.c)
target_include_directories(bench-front-ends SYSTEM PRIVATE ${P11_KIT_INCLUDE_DIRS})
target_link_libraries(bench-front-ends PRIVATE OpenSSL::Crypto ${CMAKE_DL_LIBS})

add_executable(bench-relay relay.c load/timing.c)
target_link_libraries(bench-relay PRIVATE OpenSSL::Crypto)

add_custom_target(benchmarks)
add_dependencies(benchmarks hermes hermes-auxd hermes-dealer deal-keys bench-kernels bench-load
                 bench-relay bench-turns bench-front-ends hermes-pkcs11)
if(TARGET ngx_hermes_module)
    add_dependencies(benchmarks ngx_hermes_module)
endif()
