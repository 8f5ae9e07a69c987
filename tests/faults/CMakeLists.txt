# Preloaded into the real programs to fill their disk or fail their fsync, to give one host name two
# addresses, and to take memfd_secret, protection keys or Landlock away.
foreach(shim bad_disk two_addresses old_machine)
    add_library(${shim} MODULE ${shim}.c)
    set_target_properties(${shim} PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
    target_link_libraries(${shim} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

add_library(fixed_engine MODULE fixed_engine.c)
set_target_properties(fixed_engine PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
target_link_libraries(fixed_engine PRIVATE OpenSSL::Crypto)

# The real daemon, with its answers passed through lying_node.c (RSA), lying_signer.c (ECDSA),
# lying_frost.c (Ed25519) and lying_backup.c.
add_executable(lying-auxd ${PROJECT_SOURCE_DIR}/aux-daemon/main.c lying_node.c lying_signer.c
               lying_frost.c lying_backup.c)
target_link_libraries(lying-auxd PRIVATE hermes_auxd)
foreach(symbol rsa_raise_all presign_begin presign_step ecdsa_answer stock_issue stock_redeem
               use_job_begin frost_sign nonces_take nonces_forget_link backup_answer_seal)
    target_link_options(lying-auxd PRIVATE LINKER:--wrap=${symbol})
endforeach()

# The real daemon with a hole in its memory protection, which the tests must find.
add_executable(exposed-auxd ${PROJECT_SOURCE_DIR}/aux-daemon/main.c exposed_node.c)
target_link_libraries(exposed-auxd PRIVATE hermes_auxd)
foreach(symbol heap_enter secret_stack_call idle_secret_set secret_pages_map secret_pages_reserve
               audit_reopen run_send presign_finish idle_row_cipher frost_commit)
    target_link_options(exposed-auxd PRIVATE LINKER:--wrap=${symbol})
endforeach()

# Preloaded to try what the sandbox must refuse.
add_library(overreach MODULE overreach.c)
set_target_properties(overreach PROPERTIES PREFIX "")

# The real dealer, which finds every cluster nearly full.
add_executable(crowded-dealer ${PROJECT_SOURCE_DIR}/dealer/main.c crowded_cluster.c)
target_link_libraries(crowded-dealer PRIVATE hermes_dealer)
target_link_options(crowded-dealer PRIVATE LINKER:--wrap=survey_count)
