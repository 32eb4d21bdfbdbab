"""Features of sound: the OMG paper's 76, openSMILE's sets and MFCC frames."""
