add_executable(deal-keys deal_keys.c)
target_link_libraries(deal-keys PRIVATE hermes_dealer)
