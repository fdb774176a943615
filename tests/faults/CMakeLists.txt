subject(faults_touch touch.c)
target_include_directories(subject_faults_touch PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(subject_faults_touch PRIVATE ${CMAKE_DL_LIBS})
