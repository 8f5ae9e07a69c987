# Hosts of hermes.so. They know only OpenSSL's public interface, and need running nodes, so
# the system tests start them.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(provider_host STATIC host.c)
target_link_libraries(provider_host PUBLIC OpenSSL::Crypto PkgConfig::CMOCKA Threads::Threads)

add_custom_target(provider-hosts)
foreach(subject concurrency contexts decryption descriptors driven ecdsa ed25519 guest insistent
                keys legacy lifetime pkcs11 scarcity signatures signer)
    add_executable(provider-${subject} ${subject}.c)
    target_link_libraries(provider-${subject} PRIVATE provider_host)
    add_dependencies(provider-hosts provider-${subject})
endforeach()
target_link_libraries(provider-decryption PRIVATE test_seed)
target_include_directories(provider-pkcs11 SYSTEM PRIVATE ${P11_KIT_INCLUDE_DIRS})
target_link_libraries(provider-pkcs11 PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(provider-pkcs11 hermes-pkcs11)
