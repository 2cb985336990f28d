# transitional
