package shop;

class FirstTest extends CachedContext {}
