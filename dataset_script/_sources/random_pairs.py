from agebias.dataset._sources.unpaired import REFERENCE, both_domains, open_pictures, picture_files  # noqa
