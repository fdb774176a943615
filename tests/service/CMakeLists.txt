subject(service service.c)
target_include_directories(subject_service PRIVATE ${PROJECT_BINARY_DIR}/include)

subject_library(service_monitor ../inside/probe.c)
target_include_directories(subject_service_monitor PRIVATE ${PROJECT_BINARY_DIR}/include)
