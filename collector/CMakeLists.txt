add_subdirectory(profile)
