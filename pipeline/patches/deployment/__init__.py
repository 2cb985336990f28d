"""Put baked source to use: write it into the source trees and take it out again, or run a command on it."""
