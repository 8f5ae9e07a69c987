add_library(test_seed STATIC seed.c wrap.c)
target_include_directories(test_seed PUBLIC .)
target_link_libraries(test_seed PUBLIC OpenSSL::Crypto Threads::Threads)
