"""What ops share: the primitives in include/, and the skeletons in elementwise/, rows/ and tiles/."""
