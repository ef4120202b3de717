<OME UUID="urn:uuid:2"><BinaryOnly MetadataFile="a.companion.ome" UUID="urn:uuid:1"/></OME>
