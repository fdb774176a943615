unit_test(order collecting)

foreach(area gaps placement population)
    subject(accounting_${area} ${area}.c)
    target_link_options(subject_accounting_${area} PRIVATE LINKER:-z,now)
endforeach()
