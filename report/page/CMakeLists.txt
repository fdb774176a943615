# Joins the sources into page.html. The modules become one script, so their top-level names must differ, and
# each comes after those that it imports.
set(modules dom.js data.js units.js colours.js pattern.js state.js stacks.js costs.js boxes.js figures.js words.js
    flame.js lanes.js states.js timeline.js table.js functions.js leaks.js waits.js processes.js details.js tabs.js
    heading.js menus.js main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS style.css ${modules})

file(READ style.css STYLE)
set(SCRIPT "")
foreach(module ${modules})
    file(READ ${module} text)
    string(APPEND SCRIPT "\n${text}")
endforeach()
string(REGEX REPLACE "\nimport [^;]*;" "" SCRIPT "${SCRIPT}")
string(REPLACE "\nexport " "\n" SCRIPT "${SCRIPT}")
configure_file(page.html page.html @ONLY)
