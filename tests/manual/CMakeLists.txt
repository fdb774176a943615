subject(manual_app app.c)
