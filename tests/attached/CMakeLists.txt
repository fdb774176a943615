subject(attached_shares shares.c)
target_compile_options(subject_attached_shares PRIVATE -fomit-frame-pointer)
subject(attached_patient patient.c)
