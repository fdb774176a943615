#include "symbolize/dwarf/signatures.h"

#include <dwarf.h>

enum { MOST_LINKS = 16, MOST_CHILDREN = 16, NO_TYPE = 0 };

/* Replaces an entry with its type, past typedefs and qualifiers, and returns the tag of that. */
static int follow_type(struct dwarf_files *files, Dwarf_Die *die)
{
    for (int links = 0; links < MOST_LINKS; links++) {
        Dwarf_Attribute attribute;
        if (!dwarf_attr(die, DW_AT_type, &attribute))
            return NO_TYPE;
        if (!attribute_follow(files, &attribute, die))
            break;
        int tag = dwarf_tag(die);
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
            tag != DW_TAG_restrict_type)
            return tag;
    }
    return DW_TAG_unspecified_type;
}

enum symbol_signature signature_of(struct dwarf_files *files, Dwarf_Die *declaration)
{
    bool has_parameters = false, takes_number = false;
    Dwarf_Die child;
    for (int end = dwarf_child(declaration, &child), seen = 0; !end && !takes_number && seen < MOST_CHILDREN;
         end = dwarf_siblingof(&child, &child), seen++) {
        Dwarf_Die type = child;
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter) {
            has_parameters = true;
            takes_number = follow_type(files, &type) == DW_TAG_base_type;
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) {
            break;
        }
    }
    if (!has_parameters) /* -g1 lists none. */
        return SIGNATURE_UNKNOWN;
    Dwarf_Die type = *declaration;
    int result = takes_number ? follow_type(files, &type) : NO_TYPE;
    if (result != DW_TAG_pointer_type)
        return result == NO_TYPE ? SIGNATURE_UNFIT : SIGNATURE_UNKNOWN;
    int target = follow_type(files, &type);
    return target == NO_TYPE || (target == DW_TAG_base_type && dwarf_bytesize(&type) == 1)
               ? SIGNATURE_MALLOC
               : SIGNATURE_UNKNOWN;
}
