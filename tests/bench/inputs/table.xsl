<!-- Turns records into a sorted table. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template match="/records">
    <table>
      <xsl:for-each select="record">
        <xsl:sort select="."/>
        <tr id="row-{@id}">
          <td><xsl:value-of select="translate(substring-before(., ' '), 'aeiou', 'AEIOU')"/></td>
          <td><xsl:value-of select="concat(string-length(.), ' letters, group ', @id mod 97)"/></td>
        </tr>
      </xsl:for-each>
    </table>
  </xsl:template>
</xsl:stylesheet>
