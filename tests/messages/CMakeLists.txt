add_library(tutti_message_scenarios STATIC scenarios.c)
target_link_libraries(tutti_message_scenarios PUBLIC tutti_test_ranks)

tutti_test(messages SOURCES messages_test.c
           LIBRARIES tutti_message_scenarios tutti_test_faults tutti)
