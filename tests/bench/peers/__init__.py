"""The software that pinpix is measured beside, a file for each."""
