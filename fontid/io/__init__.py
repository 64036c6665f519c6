"""Loading raster images, PDFs and SVGs."""
