subject(service service.c)
target_include_directories(subject_service PRIVATE ${PROJECT_BINARY_DIR}/include)

subject_library(service_monitor ../inside/probe.c)
target_include_directories(subject_service_monitor PRIVATE ${PROJECT_BINARY_DIR}/include)

subject_library(service_early early.c)
target_link_options(subject_service_early PRIVATE -nostartfiles)
