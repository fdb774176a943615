subject(old_kernel old_kernel.c)
subject(kernel_scenes scenes.c)
